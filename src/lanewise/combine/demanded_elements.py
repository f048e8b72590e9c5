"""The `demanded-elements` pass: removes and shrinks the vector code whose lanes nothing reads."""

from collections.abc import Sequence

from lanewise.analysis.effects import is_removable
from lanewise.combine.amdgpu_loads import narrow_intrinsic
from lanewise.combine.candidates import EPSILON, as_lanewise, lane_index
from lanewise.combine.demand import Lanes, demanded_lanes, every_lane, listed, may_be
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.layout import alignment_at
from lanewise.ir.operations import OPERATIONS, identity
from lanewise.ir.rewrite import Rewrite, UnreadLanes
from lanewise.ir.types import IntType, VectorType, vector
from lanewise.ir.values import Poison, Value, lanes_of, poison
from lanewise.session import Session
from lanewise.vector.accesses import partial_metadata

_BYPASSED = {"insertelement": "dead-insert", "shufflevector": "dead-shuffle"}
_WHOLE_REGISTER = 128  # bits; a narrower load no longer folds into the instruction that uses it


def run(session: Session) -> None:
    function = session.function
    if not any(isinstance(each.type, VectorType) for block in function.blocks for each in block):
        return
    demanded = demanded_lanes(function.instructions())
    partial = {each for each, lanes in demanded.items() if lanes != every_lane(each) or each.op == "call"}
    if not partial:
        return
    # Users go first: what they stop reading is then free to shrink in turn.
    for value in reversed(
        [each for block in session.analyses.loops.dominators.order for each in block if each in partial]
    ):
        if value.block and isinstance(value.type, VectorType):
            _Simplification(session, value, demanded[value]).make()


class _Simplification:
    """Of one vector, knowing the lanes that are read."""

    def __init__(self, session: Session, value: Instruction, demanded: Lanes) -> None:
        self.session, self.target, self.value, self.demanded = session, session.target, value, demanded
        self.build = Builder(value)

    def make(self) -> None:
        value = self.value
        if not self.demanded:
            if is_removable(value, self.session.module):
                self._replace("dead-vector", poison(value.type))
        elif operand := self._equal_operand():
            self._replace(_BYPASSED.get(value.op, "dead-operation"), operand)
        elif value.op == "shufflevector":
            self._relax_mask()
        elif value.op == "call":
            if narrowed := narrow_intrinsic(value, self.demanded, self.build, self.session.module):
                self._narrow_to("intrinsic-narrowed", *narrowed)
        elif value.op == "load" or as_lanewise(value):
            self._shrink()

    def _equal_operand(self) -> Value | None:
        """An operand that already holds every lane that is read."""
        value, operands, lanes = self.value, self.value.operands, list(listed(self.demanded))
        if value.op == "insertelement":
            return operands[0] if lane_index(value) not in (None, *lanes) else None
        if value.op == "shufflevector" and operands[0].type is value.type:
            for operand, start in zip(operands, (0, value.type.count)):
                if all(value.indices[lane] in (-1, start + lane) for lane in lanes):
                    return operand
        elif value.op == "select":
            for operand, other in zip(operands[1:], (False, True)):
                if not self.demanded & may_be(operands[0], other):
                    return operand
        elif value.op in OPERATIONS and isinstance(value.type.scalar, IntType):
            neutral, right = identity(value.op, value.type.scalar), lanes_of(operands[-1])
            if neutral and right and all(right[lane] is neutral for lane in lanes):
                return operands[0]
        return None

    def _relax_mask(self) -> None:
        """Make the unread lanes of a shuffle poison, if that frees an operand or makes it cheaper."""
        value, count = self.value, self.value.operands[0].type.count
        mask = [picked if self.demanded >> lane & 1 else -1 for lane, picked in enumerate(value.indices)]
        sides = {picked // count for picked in mask if picked >= 0}
        if len(sides) == 1:
            side = sides.pop()
            frees = not isinstance(value.operands[1 - side], Poison) and value.operands[0] is not value.operands[1]
            new = self.build.shuffle(value.operands[side], None, [max(picked - side * count, -1) for picked in mask])
        else:
            frees, new = False, self.build.shuffle(value.operands[0], value.operands[1], mask)
        gain = self._weight([value]) - self._weight(self.build.made)
        if tuple(mask) != value.indices and (gain > EPSILON or (frees and gain > -EPSILON)):
            self._replace("shuffle-simplified", new)

    def _shrink(self) -> None:
        """Load or compute only the aligned run of lanes that holds those read."""
        value, build = self.value, self.build
        low, high = next(listed(self.demanded)), self.demanded.bit_length() - 1
        count = max(1 << (low ^ high).bit_length(), 1 if value.op == "load" else 2)
        kept = list(range(low - low % count, low - low % count + count))
        if count >= value.type.count or kept[-1] >= value.type.count:
            return
        type = vector(value.type.scalar, count) if count > 1 else value.type.scalar
        if value.op != "load":
            parts = {
                each: build.shuffle(each, None, kept) for each in value.operands if isinstance(each.type, VectorType)
            }
            part = build.add(value.copy([parts.get(each, each) for each in value.operands], type))
        elif self.session.layout.is_dense(type.scalar) and "nontemporal" not in value.metadata:
            offset = kept[0] * self.session.layout.stride(type.scalar)
            metadata = partial_metadata(value)
            part = build.load(type, build.offset(value.pointer, offset), alignment_at(value.align, offset), metadata)
        else:
            return
        gain = self._weight([value]) - self._weight(build.made) + self._gain_at_users(part, kept)
        if gain > EPSILON or (gain > -EPSILON and (count == 1 or type.bits >= _WHOLE_REGISTER)):
            self._narrow_to("load-shrunk" if value.op == "load" else "operation-shrunk", part, kept)

    def _gain_at_users(self, part: Instruction, kept: list[int]) -> float:
        """Extracts and shuffles will read `part` directly; any other user needs it at its full width again."""
        scratch = Builder()
        direct = [user for user in self.value.users if _reading(user, self.value, part, kept, scratch)]
        if len(direct) < len(self.value.users):
            _spread(part, kept, self.value, scratch)
        return self._weight(direct) - self._weight(scratch.made)

    def _narrow_to(self, kind: str, part: Instruction, kept: list[int]) -> None:
        """Replace the vector by `part`, which holds its lanes `kept`."""
        whole = _spread(part, kept, self.value, self.build)
        if self._replace(kind, whole) and isinstance(whole, Instruction):
            for user in list(whole.users):
                build = Builder(user)
                if user.block and (new := _reading(user, whole, part, kept, build)):
                    self.session.commit(Rewrite.replacing("lanes-forwarded", user, new, build.made))

    def _replace(self, kind: str, new: Value) -> bool:
        unread = UnreadLanes(self.value, every_lane(self.value) & ~self.demanded)
        return self.session.commit(Rewrite.replacing(kind, self.value, new, self.build.made, unread))

    def _weight(self, instructions: Sequence[Instruction]) -> float:
        return sum(self.target.cost(each).weight for each in instructions)


def _spread(part: Value, kept: list[int], whole: Value, build: Builder) -> Value:
    """A vector like `whole`, with the lanes of `part` at the places `kept` and poison elsewhere."""
    if not isinstance(part.type, VectorType):
        return build.insert(poison(whole.type), part, kept[0])
    return build.shuffle(part, None, [kept.index(lane) if lane in kept else -1 for lane in range(whole.type.count)])


def _reading(user: Instruction, whole: Value, part: Value, kept: list[int], build: Builder) -> Value | None:
    """What an extract or a shuffle of `whole` alone becomes when it reads `part`."""
    if user.op == "extractelement" and (lane := lane_index(user)) in kept:
        return build.extract(part, kept.index(lane)) if isinstance(part.type, VectorType) else part
    if user.op == "shufflevector" and isinstance(part.type, VectorType) and isinstance(user.operands[1], Poison):
        return build.shuffle(part, None, [kept.index(lane) if lane in kept else -1 for lane in user.indices])
    return None
