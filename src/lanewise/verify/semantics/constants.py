"""The lanes of constants, and the objects of globals."""

import re

from lanewise.ir.module import Module
from lanewise.ir.syntax import Cursor
from lanewise.ir.types import PointerType, Type
from lanewise.ir.values import ConstAggregate, Constant, ConstFloat, ConstInt, ConstOffset, Global, Null, Poison, Undef
from lanewise.verify.semantics.lanes import Lane, Lanes, lane_types
from lanewise.verify.semantics.problem import BOTH, Problem
from lanewise.verify.symbolic.terms import ALWAYS, Term

_MAY_BE_NULL = re.compile(r'^extern_weak|!absolute_symbol[^"]*$')
_MOST_PREFERRED = 16  # the alignment that LLVM may give a variable which names none


class Constants:
    def __init__(self, problem: Problem, module: Module) -> None:
        self.problem, self.module = problem, module
        self.terms, self.layout = problem.terms, problem.layout
        self.globals: dict[Term, Global] = {}  # by object
        self._known: dict[Constant, Lanes] = {}

    def lanes(self, constant: Constant) -> Lanes:
        known = self._known.get(constant)
        if known is None:
            known = self._known[constant] = self._evaluate(constant)
        return known

    def blank(self, type: Type, poison: int = 0) -> Lane:
        """A lane of zeros. As a pointer, it may access nothing."""
        bits = self.layout.bits(type)
        return Lane(self.terms.const(bits, 0), poison, None if type.bits else self.terms.const(2 * bits, 0))

    def _evaluate(self, constant: Constant) -> Lanes:
        terms, type = self.terms, constant.type
        match constant:
            case ConstInt():
                return [Lane(terms.const(type.bits, constant.value))]
            case ConstFloat():
                return [Lane(terms.const(type.bits, constant.bits))]
            case ConstAggregate():
                return [lane for each in constant.elements for lane in self.lanes(each)]
            case Poison():
                return [self.blank(each, ALWAYS) for each in lane_types(self.layout, type)]
            case Undef():
                blanks = map(self.blank, lane_types(self.layout, type))
                return [Lane(self.problem.choice(BOTH, "undef", each.value.bits), 0, each.object) for each in blanks]
            case Null():
                return [self._zero(each) for each in lane_types(self.layout, type)]
            case Global():
                return [self._global(constant)]
            case ConstOffset():
                return [self._offset(constant)]
        if constant.text.startswith('c"'):
            spelt = re.findall(r"\\[0-9A-F]{2}|\\\\|.", constant.text[2:-1])
            return [Lane(terms.const(8, int(each[1:], 16) if len(each) == 3 else ord(each[0]))) for each in spelt]
        if type.text == "fp128" and constant.text.startswith("0xL"):
            return [Lane(terms.const(128, int(constant.text[19:] + constant.text[3:19], 16)))]
        name = f"the constant {constant.text[:60]}"
        lanes = enumerate(lane_types(self.layout, type))
        return [self.problem.unknown_lane(each, "opaque", (name, constant, at)) for at, each in lanes]

    def _zero(self, type: Type) -> Lane:
        lane = self.blank(type)
        if isinstance(type, PointerType) and (type.space or self.problem.null_is_valid):
            return Lane(lane.value, 0, self.terms.unknown(2 * lane.value.bits, "opaque", "memory at a null pointer"))
        return lane

    def _offset(self, constant: ConstOffset) -> Lane:
        terms, (base,) = self.terms, self.lanes(constant.base)
        assert base.object
        cursor = Cursor(self.layout, self.module.named_type, constant.text)
        flags, poison = frozenset(cursor.tokens[1 : cursor.tokens.index("(")]), base.poison
        if flags and constant.offset:
            args = (base.object, base.value, terms.const(base.value.bits, constant.offset))
            poison |= terms.when(terms.make("strays", 1, args, (flags, (1,))))
        return Lane(terms.displace(base.value, constant.offset), poison, base.object)

    def _global(self, constant: Global) -> Lane:
        problem, terms, variable = self.problem, self.terms, self.module.variable(constant.text)
        bits = self.layout.bits(constant.type)
        if not variable or _MAY_BE_NULL.search(variable.line) or not self.layout.is_sized(variable.type):
            address = terms.unknown(bits, "opaque", f"the address of {constant.text}")
            return Lane(address, 0, problem.object_of(address, "opaque"))
        start, size = terms.unknown(bits, "address", (constant, 0), constant.type), self.layout.stride(variable.type)
        declared = terms.concat((start, terms.displace(start, size)))
        if variable.exact and not variable.line.startswith("external"):
            object = declared
        else:  # its definition may be larger
            object = terms.concat((start, terms.unknown(bits, "end", constant, size, (start,))))
            problem.unrealistic |= terms.when(terms.differ(object, declared)) if size else 0
        align = variable.align or self.layout.alignment(variable.type)
        problem.never |= terms.when(terms.make("inaccessible", 1, (object, start), (size, align)))
        problem.never |= terms.when(terms.by("eq", start, 0)) if constant.type.text == "ptr" else 0
        if not variable.align and (preferred := min(1 << (size - 1).bit_length(), _MOST_PREFERRED)) > align:
            problem.unrealistic |= terms.when(terms.make("misaligned", 1, (start,), preferred))
        problem.objects[object] = None
        self.globals[object] = constant
        return Lane(start, 0, object)
