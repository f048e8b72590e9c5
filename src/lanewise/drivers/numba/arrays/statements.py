"""Finds the array statements of a function: an expression, with the store, update or sum that is its only user.

out[1:] = np.where(a > b, a, 0)      a[i, k:] -= f * a[k, k:]      t = a * b; u = np.sqrt(t)      s = np.sum(a * b)
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

import numpy as np
from numba.core import ir, types
from numba.core.unsafe.eh import mark_try_block

_ELEMENTS = (types.Integer, types.Float, types.Boolean, types.Complex)
_NEVER_RAISE = (operator.add, operator.sub, operator.mul, operator.neg)
_ALLOCATORS = (np.empty, np.zeros, np.ones, np.full, np.empty_like, np.zeros_like, np.ones_like, np.full_like)
_STORES, _READS = (ir.SetItem, ir.StaticSetItem), ("getitem", "static_getitem")


@dataclass
class Statement:
    last: Any  # an expression that makes a new array, an update in place, or a store
    inner: dict[str, Any] = field(default_factory=dict)  # the assignments whose arrays are never made, in order
    postponed: list[Any] = field(default_factory=list)  # deletions of what those read
    total: Any = None  # the call that sums the new array, which is then not made either

    @property
    def steps(self) -> list[Any]:
        return [*self.inner.values(), self.last]

    @property
    def operands(self) -> list[str]:
        """The variables that its elements are computed from."""
        return list(dict.fromkeys(it for step in self.steps for it in sources(step) if it not in self.inner))


def is_expression(step: Any, op: str = "arrayexpr") -> bool:
    return isinstance(step, ir.Assign) and isinstance(step.value, ir.Expr) and step.value.op == op


def makes_array(step: Any) -> bool:
    """Of the steps of a statement. The only call among them is that of `np.where`."""
    return is_expression(step) or is_expression(step, "call")


def sources(step: Any) -> list[str]:
    """For an expression, in the order of the parameters of Numba's kernel."""
    if isinstance(step, _STORES):
        return [step.value.name]
    if is_expression(step, "inplace_binop"):
        return [step.value.lhs.name, step.value.rhs.name]
    if is_expression(step, "call"):
        return [each.name for each in step.value.args]
    return sorted(each.name for each in set(step.value.list_vars()))  # two of them may have one name


def index_of(access: Any) -> Any:
    """The variable, if there is one. Only a static access has an `index_var`."""
    is_static = isinstance(access, ir.StaticSetItem) or getattr(access, "op", "") == "static_getitem"
    return access.index_var if is_static else access.index


class Statements:
    def __init__(self, function: Any, typeof: Callable[[str], Any]) -> None:
        self.typeof, everything = typeof, [it for block in function.blocks.values() for it in block.body]
        assigned = [it for it in everything if isinstance(it, ir.Assign)]
        times = Counter(it.target.name for it in assigned)
        self._definitions = {it.target.name: it for it in assigned if times[it.target.name] == 1}
        self._changing = {name for name, count in times.items() if count > 1}
        self._users = Counter(name for it in everything for name in {each.name for each in it.list_vars()})
        self.ending_in: dict[int, Statement] = {}  # by the id of its last step
        self.skipped: set[int] = set()  # the ids of steps that are lowered with a later one, or not at all
        self._unmade: set[str] = set()
        has_try = any(isinstance(it.value, ir.Global) and it.value.value is mark_try_block for it in assigned)
        for block in () if has_try else function.blocks.values():  # a handler must see each step's own error
            for at in reversed(range(len(block.body))):
                self._consider(block.body, at)
        self._unmade |= {name for each in self.ending_in.values() for name in each.inner}

    def deletes_nothing(self, step: Any) -> bool:
        return isinstance(step, ir.Del) and step.value in self._unmade

    def root(self, name: str) -> str:
        """The array that a view was taken of."""
        step = self._definitions.get(name)
        if step and any(is_expression(step, op) for op in _READS):
            return self.root(step.value.value.name)
        if step and is_expression(step, "inplace_binop") and _is_array(self.typeof(step.value.lhs.name)):
            return self.root(step.value.lhs.name)
        return self.root(step.value.name) if step and isinstance(step.value, ir.Var) else name

    def are_apart(self, one: str, other: str) -> bool:
        """One is a view of an array that the function made, and the other of another such, or of an argument."""
        steps = [self._definitions.get(self.root(each)) for each in (one, other)]
        if steps[0] is steps[1] or not all(it and _is_array(self.typeof(it.target.name)) for it in steps):
            return False
        made = [is_expression(it) or (_is_plain_call(it) and self._callee(it) in _ALLOCATORS) for it in steps]
        return any(made) and all(is_made or (it and isinstance(it.value, ir.Arg)) for it, is_made in zip(steps, made))

    def _consider(self, body: list[Any], at: int) -> None:
        last = body[at]
        if id(last) in self.skipped:
            return
        if isinstance(last, _STORES) and self._puts_back(last):
            self.skipped.add(id(last))
        elif self._is_plain(last):
            statement = self.ending_in[id(last)] = Statement(last)
            self._take_in(statement, body[:at])
            self.skipped.update(map(id, (*statement.inner.values(), *statement.postponed)))
            if makes_array(last) and (summing := self._summing(last.target.name, body[at + 1 :])):
                statement.total = summing[-1]
                self.skipped.update(map(id, summing))
                self._unmade.update(each.target.name for each in (last, *summing[:-1]))

    def _summing(self, array: str, later: list[Any]) -> list[Any]:
        """The steps of `np.sum(array)` or `array.sum()`, if they come next and nothing else reads the array."""
        steps: list[Any] = [*islice((each for each in later if not isinstance(each, ir.Del)), 2), None]
        is_method = is_expression(steps[0], "getattr") and (steps[0].value.value.name, steps[0].value.attr) == (
            array,
            "sum",
        )
        if not self._is_temporary(array) or (call := steps[is_method]) is None or not _is_plain_call(call):
            return []
        if is_method:
            method = steps[0].target.name
            is_sum = call.value.func.name == method and not call.value.args and self._is_temporary(method)
        else:
            is_sum = self._callee(call) is np.sum and sources(call) == [array]
        deleted = {each.value for each in takewhile(lambda it: it is not call, later) if isinstance(each, ir.Del)}
        return steps[: 1 + is_method] if is_sum and call.target.name not in deleted else []

    def _callee(self, call: Any) -> Any:
        return getattr(self.typeof(call.value.func.name), "typing_key", None)

    def _take_in(self, statement: Statement, earlier: list[Any]) -> None:
        """Expressions that nothing else reads move down to it, past steps that cannot tell."""
        deletions, assigned = list[Any](), set[str]()
        is_update = is_expression(statement.last, "inplace_binop")
        for step in reversed(earlier):
            name = step.target.name if isinstance(step, ir.Assign) else ""
            is_read = name in statement.operands and not (is_update and name == statement.last.value.lhs.name)
            if is_read and makes_array(step) and self._is_plain(step) and self._is_temporary(name):
                if not assigned.isdisjoint(sources(step)):
                    break
                statement.inner = {name: step, **statement.inner}
            elif isinstance(step, ir.Del):
                deletions.append(step)
            elif self._is_harmless(step):
                assigned.add(name)
            else:
                break
        statement.postponed = [each for each in deletions if each.value in statement.operands]

    def _is_temporary(self, name: str) -> bool:
        return name in self._definitions and self._users[name] == 2  # its assignment counts

    def _is_plain(self, step: Any) -> bool:
        """Of numbers in ordinary arrays, and without an operation that may raise."""
        if isinstance(step, _STORES):
            value = self.typeof(step.value.name)
            return _is_array(value) and value.ndim <= self._view_rank(step.target, index_of(step))
        if is_expression(step, "inplace_binop"):
            result, may_raise = self.typeof(step.value.lhs.name), step.value.immutable_fn is operator.pow
        elif is_expression(step):
            result, may_raise = self.typeof(step.target.name), any(self._risks(step.value.expr))
            may_raise |= getattr(result, "layout", "") != "C" or result != step.value.ty
        elif _is_plain_call(step) and self._callee(step) is np.where and len(step.value.args) == 3:
            result, condition = self.typeof(step.target.name), self.typeof(step.value.args[0].name)
            may_raise = not _is_array(condition) or condition.dtype != types.boolean or result.layout != "C"
        else:
            return False
        operands = [self.typeof(each) for each in sources(step)]
        fits = _is_array(result) and all(
            isinstance(it, _ELEMENTS) or (_is_array(it) and it.ndim <= result.ndim) for it in operands
        )
        return fits and not may_raise

    def _risks(self, tree: Any) -> Iterator[bool]:
        """A user's ufunc may raise, and so may a power of integers."""
        if isinstance(tree, tuple):
            op, operands = tree
            yield not isinstance(op, np.ufunc) and getattr(op, "__module__", "") != "_operator"
            yield isinstance(op, np.ufunc) and getattr(np, op.__name__, None) is not op
            if op in (operator.pow, np.power):
                yield not isinstance(operands[1], ir.Const) or operands[1].value < 0
            yield from (risk for each in operands for risk in self._risks(each))

    def _view_rank(self, array: Any, index: Any) -> int:
        """The axes of `array[index]`, if that is a view which is taken without fail; else 0."""
        type = self.typeof(array.name)
        if index is None or not _is_array(type):
            return 0
        parts = list(found) if isinstance(found := self.typeof(index.name), types.BaseTuple) else [found]
        integers = sum(isinstance(each, types.Integer) for each in parts)
        slices = sum(isinstance(each, types.SliceType) and not each.has_step for each in parts)
        return int(type.ndim - integers) if integers + slices == len(parts) else 0

    def _puts_back(self, store: Any) -> bool:
        """`a[i] += b` ends by storing a view onto itself."""
        update = self._definitions.get(store.value.name)
        view = (
            self._definitions.get(update.value.lhs.name) if update and is_expression(update, "inplace_binop") else None
        )
        if not view or not any(is_expression(view, op) for op in _READS):
            return False
        index, names = index_of(store), (view.value.value.name, getattr(index_of(view.value), "name", None))
        is_same = index is not None and names == (store.target.name, index.name)
        return is_same and self._changing.isdisjoint(names) and self._view_rank(store.target, index) > 0

    def _is_harmless(self, step: Any) -> bool:
        """It writes no array, and cannot raise."""
        if not isinstance(step, ir.Assign):
            return False
        if not isinstance(value := step.value, ir.Expr):
            return isinstance(value, ir.Const | ir.Global | ir.FreeVar)
        match value.op:
            case "binop" | "unary":
                return value.fn in _NEVER_RAISE and isinstance(self.typeof(step.target.name), _ELEMENTS)
            case "call":
                return self._callee(step) is slice
            case "getattr":
                owner = self.typeof(value.value.name)
                return isinstance(owner, types.Module) or (_is_array(owner) and value.attr == "shape")
            case "getitem" | "static_getitem":
                is_tuple = value.op == "static_getitem" and isinstance(self.typeof(value.value.name), types.BaseTuple)
                return is_tuple or self._view_rank(value.value, index_of(value)) > 0
        return bool(value.op == "build_tuple")


def _is_plain_call(step: Any) -> bool:
    return is_expression(step, "call") and not (step.value.kws or step.value.vararg or step.value.varkwarg)


def _is_array(type: Any) -> bool:
    return type.__class__ is types.Array and type.ndim > 0 and type.aligned and isinstance(type.dtype, _ELEMENTS)
