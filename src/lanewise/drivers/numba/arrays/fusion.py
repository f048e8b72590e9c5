"""Lowers one array statement: a single loop nest where its test holds, and else Numba's own steps, out of line."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, debuginfo, errors, lowering, types
from numba.core.typing import npydecl
from numba.np import arrayobj, npyimpl

from lanewise.drivers.numba.arrays.loops import Nest, View
from lanewise.drivers.numba.arrays.statements import (
    Statement,
    Statements,
    index_of,
    is_expression,
    makes_array,
    sources,
)
from lanewise.drivers.numba.linkage import OUT_OF_LINE


class Fusion:
    def __init__(self, lower: Any, statements: Statements, statement: Statement) -> None:
        self.lower, self.context, self.builder, self.typeof = lower, lower.context, lower.builder, lower.typeof
        self.statements, self.statement, self.last = statements, statement, statement.last
        self.is_update, self.is_new = is_expression(self.last, "inplace_binop"), makes_array(self.last)
        self.result = self.last.target.name if self.is_update or self.is_new else None
        self.made = self.typeof(self.result) if self.is_new else types.none  # the type of the new array
        self.values = {name: lower.loadvar(name) for name in statement.operands}
        self._kernels: dict[int, Any] = {}  # Numba's own, for an element of each expression

    def emit(self) -> None:
        context, builder, typeof = self.context, self.builder, self.typeof
        arrays = (name for name in self.values if isinstance(typeof(name), types.Array))
        views = {name: View(context, builder, typeof(name), self.values[name]) for name in arrays}
        target, related, apart = self._target(views)
        nest = Nest(context, builder, views, target)
        fits = builder.and_(nest.shapes_fit(), nest.may_write(target, related, apart)) if target else nest.shapes_fit()
        if self.statement.total:
            return self._emit_sum(nest, self.statement.total)
        made = cgutils.alloca_once(builder, context.get_value_type(self.made))
        with builder.if_else(builder.not_(fits), likely=False) as (as_numba, as_one_nest):
            with as_numba:
                builder.store(self._in_steps(), made)
            with as_one_nest:
                written = target or self._allocated(nest.shape)
                nest.run(
                    written, related, lambda found: self._element(self.last, {**self.values, **found}, written.type)
                )
                if not target:
                    builder.store(written.value, made)
        if not target:
            self.lower.storevar(builder.load(made), self.result)
        elif self.is_update:
            context.nrt.incref(builder, target.type, target.value)
            self.lower.storevar(context.cast(builder, target.value, target.type, typeof(self.result)), self.result)
        else:
            context.nrt.decref(builder, target.type, target.value)

    def _emit_sum(self, nest: Nest, call: Any) -> None:
        """Numba adds the elements one by one, in the type of the sum."""
        context, builder, type = self.context, self.builder, self.lower.fndesc.calltypes[call.value].return_type
        total, add = (
            cgutils.alloca_once(builder, context.get_value_type(type)),
            context.get_function(operator.add, type(type, type)),
        )
        builder.store(context.get_constant(type, 0), total)

        def add_up(nest: Nest, element: Callable[[dict[str, Any]], Any]) -> None:
            with nest.elements({}) as (_, found):
                term = context.cast(builder, element(found), self.made.dtype, type)
                builder.store(add(builder, (builder.load(total), term)), total)

        with builder.if_else(builder.not_(nest.shapes_fit()), likely=False) as (as_numba, as_one_nest):
            with as_numba:
                array = View(context, builder, self.made, self._in_steps())
                add_up(Nest(context, builder, {"": array}, None), operator.itemgetter(""))
                context.nrt.decref(builder, self.made, array.value)
            with as_one_nest:
                add_up(nest, lambda found: self._element(self.last, {**self.values, **found}, self.made))
        name = call.target.name
        self.lower.storevar(context.cast(builder, builder.load(total), type, self.typeof(name)), name)

    def _target(self, views: dict[str, View]) -> tuple[View | None, list[str], list[str]]:
        """The array that is there to be written, the operands that are views of the same, and those that cannot be."""
        if self.is_new:
            return None, [], []
        array = self.last.value.lhs.name if self.is_update else self.last.target.name
        related = [name for name in views if self.statements.root(name) == self.statements.root(array)]
        apart = [name for name in views if self.statements.are_apart(name, array)]
        if self.is_update:
            return views[array], related, apart
        names = array, index_of(self.last).name
        given = tuple(map(self.typeof, names))
        signature = self.context.typing_context.resolve_function_type(operator.getitem, given, {})
        arguments = [
            self.context.cast(self.builder, self.lower.loadvar(name), *pair)
            for name, pair in zip(names, zip(given, signature.args))
        ]
        view = self.context.get_function(operator.getitem, signature)(self.builder, arguments)
        return View(self.context, self.builder, signature.return_type, view), related, apart

    def _allocated(self, shape: list[Any]) -> View:
        array = arrayobj._empty_nd_impl(self.context, self.builder, self.made, shape)
        return View(self.context, self.builder, self.made, array._getvalue())

    def _element(self, step: Any, values: dict[str, Any], target: Any) -> Any:
        """What a step gives, of the type that its array would have. `target` is the type of what is written."""
        names, inner = sources(step), self.statement.inner
        operands = [self._element(inner[it], values, target) if it in inner else values[it] for it in names]
        given = [getattr(type, "dtype", type) for type in map(self.typeof, names)]
        if is_expression(step):
            kernel = self._kernels[id(step)]
            return self.context.call_internal(self.builder, kernel.fndesc, step.value.ty.dtype(*given), operands)
        if makes_array(step):
            type = self.typeof(step.target.name).dtype
            arms = (self.context.cast(self.builder, *pair, type) for pair in zip(operands[1:], given[1:]))
            return self.builder.select(operands[0], *arms)
        if self.is_update:
            ufunc = getattr(np, npydecl.NumpyRulesInplaceArrayOperator._op_map[step.value.fn])
            signature = target.dtype(*map(types.unliteral, given))
            return npyimpl._ufunc_db_function(ufunc)(self.context, self.builder, signature).generate(*operands)
        return self.context.cast(self.builder, operands[0], given[0], target.dtype)

    def _in_steps(self) -> Any:
        """A call of a function that does what Numba would have done here."""
        context, builder, convention = self.context, self.builder, self.context.call_conv
        stored = [] if self.result else [self.last.target.name, index_of(self.last).name]
        names = list(dict.fromkeys([*self.values, *stored]))
        given, returned = [*map(self.typeof, names)], self.made
        name = builder.module.get_unique_name(builder.function.name + OUT_OF_LINE)
        function = ir.Function(builder.module, convention.get_function_type(returned, given), name)
        function.linkage = "weak_odr"  # it stays, even if the fast version alone comes to call it
        function.attributes.add("noinline")
        set.add(function.attributes, "nofree")  # it gets no array's owner. llvmlite does not know the word.
        inside = self._lowering_of(function)
        inside._blk_local_varmap.update(zip(names, convention.decode_arguments(inside.builder, given, function)))
        for step in self.statement.steps:
            self._lower_step(inside, step)
        for each in self.statement.inner:
            inside.delvar(each)
        result = inside.loadvar(self.result) if self.is_new else context.get_dummy_value()
        convention.return_value(inside.builder, context.get_return_value(inside.builder, returned, result))
        status, value = convention.call_function(builder, function, returned, given, [*map(self._lent, names)])
        call = next(each for each in reversed(builder.block.instructions) if getattr(each, "callee", None) is function)
        for at in (at for at, each in enumerate(call.args) if isinstance(each.type, ir.PointerType)):
            call.arg_attributes[at] = ir.values.ArgumentAttributes(["captures(none)"])  # so they may be on the stack
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    def _lent(self, name: str) -> Any:
        """An array goes without its owner, so that `scratch-arrays` sees that no reference to that is kept."""
        type, value = self.typeof(name), self.lower.loadvar(name)
        if not isinstance(type, types.Array):
            return value
        array = self.context.make_array(type)(self.context, self.builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()

    def _lowering_of(self, function: Any) -> Any:
        inside = copy.copy(self.lower)
        inside.function, inside.builder = function, ir.IRBuilder(function.append_basic_block())
        inside.debuginfo, inside.context = debuginfo.DummyDIBuilder(None, None, None, None), self.context.subtarget()
        inside.varmap, inside._blk_local_varmap = {}, {}
        inside._singly_assigned_vars = {*self.statement.inner, self.result}
        return inside

    def _lower_step(self, inside: Any, step: Any) -> None:
        """The first subroutine that an expression compiles is its kernel."""

        def compile_kernel(*arguments: Any, **options: Any) -> Any:
            del inside.context.compile_subroutine
            return self._kernels.setdefault(id(step), inside.context.compile_subroutine(*arguments, **options))

        if is_expression(step):
            inside.context.compile_subroutine = compile_kernel
        with errors.new_error_context('lowering "{inst}" at {loc}', inst=step, loc=step.loc):
            lowering.Lower.lower_inst(inside, step)
