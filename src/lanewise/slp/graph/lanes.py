"""The scalars that are wanted side by side in one vector."""

from collections.abc import Sequence

from lanewise.ir.types import Type
from lanewise.ir.values import Constant, ConstInt, Value, const_int, const_vector, poison
from lanewise.vector.elements import power_of_two

Lanes = tuple[Value | None, ...]  # None is an idle lane


def variables(lanes: Lanes) -> list[Value]:
    """The distinct lanes that are not constants, in order."""
    return list({lane: None for lane in lanes if lane is not None and not is_literal(lane)})


def padded(lanes: Sequence[Value | None]) -> Lanes:
    return (*lanes, *(None,) * (power_of_two(len(lanes)) - len(lanes)))


def is_literal(lane: Value | None) -> bool:
    """Whether it can stand in a constant vector."""
    return isinstance(lane, Constant) and type(lane) is not Constant


def constant_vector(lanes: Lanes, element: Type) -> Constant:
    def cut(lane: Value | None) -> Constant:
        if isinstance(lane, ConstInt):
            return const_int(element, lane.value)
        if not isinstance(lane, Constant) or not is_literal(lane):
            return poison(element)
        return lane if lane.type is element else const_int(element, 0)  # an undef

    return const_vector([cut(lane) for lane in lanes])
