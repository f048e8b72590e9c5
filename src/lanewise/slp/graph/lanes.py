"""The scalars that are wanted side by side in one vector."""

from collections.abc import Sequence

from lanewise.ir.types import Type
from lanewise.ir.values import Constant, ConstInt, Value, const_int, const_vector, poison
from lanewise.vector.elements import power_of_two

Lanes = tuple[Value | None, ...]  # None is an idle lane
_LITERALS = frozenset(Constant.__subclasses__())


def variables(lanes: Lanes) -> list[Value]:
    """The distinct lanes that are not constants, in order."""
    return [lane for lane in dict.fromkeys(lanes) if lane is not None and type(lane) not in _LITERALS]


def padded(lanes: Sequence[Value | None]) -> Lanes:
    return (*lanes, *(None,) * (power_of_two(len(lanes)) - len(lanes)))


def is_literal(lane: Value | None) -> bool:
    """Whether it can stand in a constant vector."""
    return type(lane) in _LITERALS


def constant_vector(lanes: Lanes, element: Type) -> Constant:
    def cut(lane: Value | None) -> Constant:
        if isinstance(lane, ConstInt):
            return const_int(element, lane.value)
        if not isinstance(lane, Constant) or not is_literal(lane):
            return poison(element)
        return lane if lane.type is element else const_int(element, 0)  # an undef

    return const_vector([cut(lane) for lane in lanes])
