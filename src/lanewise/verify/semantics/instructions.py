"""The results of instructions that touch no memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, StructType, Type, VectorType
from lanewise.ir.values import ConstInt, Value
from lanewise.verify.semantics.attributes import attributed, definite, result_attributes
from lanewise.verify.semantics.constants import Constants
from lanewise.verify.semantics.intrinsics import pure_rule
from lanewise.verify.semantics.lanes import Lane, Lanes, choose, lane_types, regroup
from lanewise.verify.semantics.operations import (
    DIVISIONS,
    LANEWISE,
    Rule,
    ScalarOperation,
    division_ub,
    fast_math,
    overflow,
    rule_for,
)
from lanewise.verify.semantics.signatures import at_site, fixed, promises
from lanewise.verify.symbolic.ieee import FORMATS
from lanewise.verify.symbolic.terms import ALWAYS, Term
from lanewise.verify.verdict import Undecided

_REDUCED = {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}
_WITH_OVERFLOW = re.compile(r"llvm\.([su])(add|sub|mul)\.with\.overflow\.")
_MATH = re.compile(
    r"llvm\.(a?(?:sin|cos|tan)h?|atan2|exp2?|exp10|log2?|log10|powi?|ldexp|l?lround|canonicalize|[su]shl\.sat|[su](?:mul|div)\.fix(?:\.sat)?)\."
)


class Instructions:
    """Computes for `owner`, which makes whatever choices there are."""

    def __init__(self, constants: Constants, owner: str) -> None:
        self.constants, self.owner = constants, owner
        self.problem, self.module = constants.problem, constants.module
        self.terms, self.layout = constants.terms, constants.layout
        self._rules: dict[tuple[object, ...], tuple[ScalarOperation, Rule]] = {}

    def run(self, it: Instruction, operands: Sequence[Lanes]) -> tuple[Lanes, int]:
        """Its lanes, and the conditions under which it has undefined behaviour."""
        ub = 0
        if it.op.startswith("scalable."):
            raise Undecided(f"the type {it.type} is not modelled")
        if it.call:
            operands, ub = self.arguments(it, operands)
        lanes = _HANDLERS.get(it.op, Instructions._lanewise)(self, it, operands)
        if it.op in DIVISIONS:
            for dividend, divisor in zip(*operands):
                divisor = self.problem.used(self.owner, divisor, "choice")
                dividend = self.problem.used(self.owner, dividend, "choice")
                ub |= divisor.poison | division_ub(self.terms, it.op, dividend.value, dividend.poison, divisor.value)
        elif it.call:
            lanes, broken = self.attributed(lanes, it.type, result_attributes(it, self.module))
            ub |= broken
            if it.op == "call" and "speculatable" not in self.module.call_attributes(it) and not pure_rule(it):
                ub |= self.terms.when(self._opaque_call(it, operands, I1, "undefined").value)
        return lanes, ub

    def arguments(self, call: Instruction, operands: Sequence[Lanes]) -> tuple[Sequence[Lanes], int]:
        """The operands under the attributes that the call gives them."""
        if not call.call or not any(call.call.arguments):
            return operands, 0
        passed, ub = list(operands), 0
        for at, words in enumerate(call.call.arguments):
            passed[at], broken = self.attributed(passed[at], call.operands[at].type, words)
            ub |= broken
        return passed, ub

    def attributed(self, lanes: Lanes, type: Type, words: Sequence[str]) -> tuple[Lanes, int]:
        return attributed(self.problem, self.owner, lanes, type, words) if words else (lanes, 0)

    def definite(self, lane: Lane) -> tuple[Lane, int]:
        return definite(self.problem, self.owner, lane)

    def used(self, lanes: Lanes) -> Lanes:
        return [self.problem.used(self.owner, each) for each in lanes] if self.terms.has_undef else lanes

    def flagged(self, it: Instruction, lanes: Lanes) -> Lanes:
        """The result of a select or a phi under its fast-math flags."""
        if not it.flags:
            return lanes
        return [each.poisoned(fast_math(self.terms, it.flags, it.type.scalar, each.value)) for each in lanes]

    def _columns(self, it: Instruction, operands: Sequence[Lanes]) -> list[Lanes]:
        count = it.type.count
        columns = [each if len(each) == count else [each[0]] * count for each in operands]
        return [*map(self.used, columns)] if self.terms.has_undef else columns

    def _map(self, op: str, it: Instruction, operand: Type, columns: Sequence[Lanes]) -> list[Lane]:
        key = op, it.flags, it.predicate, operand, it.type.scalar
        if (known := self._rules.get(key)) is None:
            result = it.type.scalar
            if not result.bits:
                raise Undecided(f"{op} on {it.type} is not modelled")
            step = ScalarOperation(self.terms, op, it.flags, it.predicate, operand, result)
            known = self._rules[key] = step, self.problem.floats.applied(step, rule_for(step))
        step, rule = known
        made = []
        for lanes in zip(*columns):
            poison, values = 0, []
            for lane in lanes:
                poison |= lane.poison
                values.append(lane.value)
            if poison & ALWAYS:
                made.append(self.constants.blank(step.result, ALWAYS))
            else:
                value, added = rule(step, *values)
                made.append(Lane(value, poison | added))
        return made

    def _lanewise(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        return self._map(it.op, it, it.operands[0].type.scalar, self._columns(it, operands))

    def _reduce(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        op = it.op.removeprefix("reduce.")
        total, *rest = [lane for each in operands for lane in self.used(each)]
        if op in ("fadd", "fmul") and len(rest) > 1 and not total.poison and _is_neutral(op, it.type, total.value):
            total, *rest = rest
        for lane in rest:
            (total,) = self._map(_REDUCED.get(op, op), it, it.type, ([total], [lane]))
        return [total]

    def _select(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        conditions, first, second = operands
        conditions = self.used(conditions)
        conditions = conditions if len(conditions) == len(first) else [conditions[0]] * len(first)
        made = [choose(self.terms, each.value, a, b, each.poison) for each, a, b in zip(conditions, first, second)]
        return self.flagged(it, made)

    def _freeze(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        terms, made = self.terms, []
        for lane in operands[0]:
            lane = self.problem.used(self.owner, lane, "choice")
            value, object, poison = lane.value, lane.object, terms.any(lane.poison)
            if poison is not terms.false:
                value = terms.freeze(value, poison, self.problem.choice(self.owner, "choice", value.bits))
                object = object and terms.ite(poison, terms.const(object.bits, 0), object)
            made.append(Lane(value, lane.poison & terms.fast_math, object))
        return made

    def _bitcast(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        if it.type.count == len(operands[0]):
            return operands[0]
        return regroup(self.terms, self.used(operands[0]), self.layout.bits(it.type.scalar), self.layout.big_endian)

    def _to_pointer(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        terms, bits, made = self.terms, self.layout.bits(it.type.scalar), []
        for lane in self.used(operands[0]):
            if it.op == "inttoptr":
                address = terms.resize(lane.value, bits)
            else:
                address = terms.unknown(
                    bits, "opaque", it.op, (it.operands[0].type.scalar, it.type.scalar), (lane.value,)
                )
            made.append(Lane(address, lane.poison, terms.unknown(2 * bits, "opaque", it.op, "object", (address,))))
        return made

    def _address(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        terms, layout, bits = self.terms, self.layout, self.layout.bits(it.type.scalar)
        if not layout.is_sized(it.element_type) or layout.index_bits(it.type) != bits:
            raise Undecided("a getelementptr over a scalable type, or on part of a pointer, is not modelled")
        made = []
        for base, *indices in zip(*self._columns(it, operands)):
            poison, address, offset = base.poison, base.value, 0
            steps, strides = [], []
            stepped: Type = types.array(it.element_type, 0)
            for index in indices:
                step, poison = index.value, poison | index.poison
                if isinstance(stepped, StructType):
                    step, stride = terms.const(bits, layout.field_offset(stepped, step.data)), 1
                    stepped = stepped.fields[index.value.data]
                elif isinstance(stepped, VectorType):
                    stepped, stride = stepped.scalar, layout.store_size(stepped.scalar)
                else:
                    stepped = types.member(stepped, 0)
                    stride = layout.stride(stepped)
                if step.op != "const":
                    address = terms.binary("add", address, terms.by("mul", terms.resize(step, bits, True), stride))
                elif step.data:
                    offset += terms.resize(step, bits, True).data * stride
                else:
                    continue
                steps.append(step)
                strides.append(stride)
            if it.flags and steps:
                assert base.object
                poison |= terms.when(
                    terms.make("strays", 1, (base.object, base.value, *steps), (it.flags, tuple(strides)))
                )
            made.append(Lane(terms.displace(address, offset), poison, base.object))
        return made

    def _shuffle(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        lanes = [*operands[0], *operands[1], self.constants.blank(it.type.scalar, ALWAYS)]
        return [lanes[index] for index in it.indices]

    def _index(self, lanes: Lanes, count: int) -> Lane:
        """A lane number, which is poison if it is too large."""
        (index,), terms = self.used(lanes), self.terms
        if index.value.op == "const":
            return index.poisoned(ALWAYS * (index.value.data >= count))
        value = terms.resize(index.value, max(index.value.bits, count.bit_length()))
        too_large = terms.make("outside", 1, (value,), (0, count - 1))
        self.problem.normaliser.note_index(too_large)
        return Lane(value, index.poison | terms.when(too_large))

    def _extract(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        lanes, index = operands[0], self._index(operands[1], len(operands[0]))
        if index.value.op == "const":
            return [lanes[index.value.data % len(lanes)].poisoned(index.poison)]
        found = lanes[0]
        for at in range(1, len(lanes)):
            found = choose(self.terms, self.terms.by("eq", index.value, at), lanes[at], found)
        return [found.poisoned(index.poison)]

    def _insert(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        terms, lanes, (value,), index = self.terms, operands[0], operands[1], self._index(operands[2], it.type.count)
        if index.value.op == "const" and not index.poison:
            return [*lanes[: index.value.data], value, *lanes[index.value.data + 1 :]]
        return [
            choose(terms, terms.by("eq", index.value, at), value, each, index.poison) for at, each in enumerate(lanes)
        ]

    def _field(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        start, type, whole = 0, it.operands[0].type, operands[0]
        for index in it.indices:
            start += sum(len(lane_types(self.layout, types.member(type, each))) for each in range(index))
            type = types.member(type, index)
        end = start + len(lane_types(self.layout, type))
        return whole[start:end] if it.op == "extractvalue" else [*whole[:start], *operands[1], *whole[end:]]

    def _call(self, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
        """A call that touches no memory and always returns."""
        arguments = operands[: len(it.arguments)]
        if found := _WITH_OVERFLOW.match(it.callee):
            op, pairs = found[2], list(zip(*map(self.used, arguments)))
            values = [Lane(self.terms.binary(op, a.value, b.value), a.poison | b.poison) for a, b in pairs]
            flags = [
                Lane(overflow(self.terms, op, found[1] == "s", a.value, b.value), a.poison | b.poison) for a, b in pairs
            ]
            return values + flags
        if rule := pure_rule(it):
            return rule(self.problem, it, [self.used(each) for each in arguments])
        if found := _MATH.match(it.callee):
            return self._map(found[1], it, it.operands[0].type.scalar, self._columns(it, arguments))
        return [self._opaque_call(it, operands, each, at) for at, each in enumerate(lane_types(self.layout, it.type))]

    def _opaque_call(self, it: Instruction, operands: Sequence[Lanes], type: Type, part: object) -> Lane:
        args: list[Term] = []
        for each in operands[: -1 if it.callee else None]:
            for lane in self.used(each):
                args += (lane.value, self.terms.any(lane.poison), *filter(None, [lane.object]))
        site = at_site(it, self.module)
        manner = site.types, *(fixed(words) | promises(words) for words in site.places)
        name = (f"the call of @{it.callee}" if it.callee else "an indirect call", it.flags, manner, part)
        return self.problem.unknown_lane(type, "opaque", name, tuple(args))


def is_modelled_call(it: Instruction) -> bool:
    """Whether it is one of the intrinsics that have a rule here, though the IR has no operation for them."""
    return bool(_WITH_OVERFLOW.match(it.callee) or _MATH.match(it.callee)) or bool(pure_rule(it))


def may_object(intrinsic: Instruction) -> bool:
    """Whether poison makes the call undefined behaviour."""
    assert intrinsic.call
    return "noundef" in intrinsic.call.prefix or any("noundef" in words for words in intrinsic.call.arguments)


def is_harmless(it: Instruction, operands: Sequence[Value]) -> bool:
    """Whether it only computes, and no operand makes it undefined."""
    if it.op in DIVISIONS:
        return isinstance(operands[1], ConstInt) and operands[1].signed > 0
    return it.op in COMPUTING and not (it.call and may_object(it))


def _is_neutral(op: str, type: Type, start: Term) -> bool:
    format = FORMATS.get(type.text)
    return bool(format and start.op == "const" and start.data == (format.sign if op == "fadd" else format.one))


_HANDLERS: dict[str, Callable[[Instructions, Instruction, Sequence[Lanes]], Lanes]] = {
    **{
        f"reduce.{op}": Instructions._reduce
        for op in ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax", "fadd", "fmul", *_REDUCED)
    },
    **dict.fromkeys(("inttoptr", "addrspacecast"), Instructions._to_pointer),
    **dict.fromkeys(("extractvalue", "insertvalue"), Instructions._field),
    "select": Instructions._select,
    "freeze": Instructions._freeze,
    "bitcast": Instructions._bitcast,
    "getelementptr": Instructions._address,
    "shufflevector": Instructions._shuffle,
    "extractelement": Instructions._extract,
    "insertelement": Instructions._insert,
    "call": Instructions._call,
}
COMPUTING = (LANEWISE | frozenset(_HANDLERS)) - {"call"}
