"""What a fold proposes, the builder that it proposes with, and the one function that prices a proposal."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from lanewise.analysis.dominators import DominatorTree
from lanewise.analysis.effects import is_removable
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.rewrite import Assumption, Rewrite, Span
from lanewise.ir.types import Type, VectorType
from lanewise.ir.values import ConstAggregate, Constant, ConstInt, Local, Poison, Undef, Value, zero
from lanewise.session import Session

# Each bounds the work of one fold, which keeps the pass linear.
MAX_DYING = 128  # instructions whose removal a fold is credited with
MAX_USERS = 64  # users of one value that a fold looks at
MAX_DISTANCE = 64  # instructions between those that one fold rewrites
_SPARE_STEPS = 1500  # of the search for shuffles, in one function

EPSILON = 1e-6
_CONSTANT_WEIGHT = 0.125  # a vector constant takes a load or a register, where a scalar one is an immediate


@dataclass
class Proposal:
    """Users of each key of `replacements` read its value, which may be built from detached instructions."""

    kind: str  # the `-stats` counter
    replacements: Mapping[Instruction, Value]
    wins_ties: bool = False  # it is the vector form; others win a tie only by being shorter
    loses_ties: bool = False  # it is the scalar form
    before: Instruction | None = None  # where the new instructions go; by default, where the only key stands
    reads: Instruction | None = None  # an earlier load whose memory the fold reasons about
    assumptions: Sequence[Assumption] = ()

    @cached_property
    def new(self) -> list[Instruction]:
        return detached(self.replacements.values())

    @cached_property
    def kept(self) -> set[Value]:
        return {*self.replacements.values(), *(operand for each in self.new for operand in each.operands)}

    def rewrite(self) -> Rewrite:
        before = self.before or next(iter(self.replacements))
        ends = [before, self.reads or before, *self.replacements]
        old = between(min(ends, key=_order), max(ends, key=_order))
        assert old and old[-1].next
        new: list[Instruction] = []
        for each in old:
            new += self.new if each is before else ()
            new += () if each in self.replacements else (each,)
        used = {key: value for key, value in self.replacements.items() if key.users}
        return Rewrite(self.kind, [Span(old[-1].next, old, new)], used, self.assumptions)


class Context:
    """What folds may ask about the function and the machine."""

    def __init__(self, session: Session) -> None:
        self.function, self.module, self.layout = session.function, session.module, session.layout
        self.target, self.options = session.target, session.options
        self.dominators = session.analyses.loops.dominators
        self.spare_steps = _SPARE_STEPS

    def builder(self, before: Instruction) -> SharingBuilder:
        return SharingBuilder(before, self.dominators)

    def weight(self, instruction: Instruction) -> float:
        if instruction.op in OPERATIONS and all(isinstance(each, Constant) for each in instruction.operands):
            return 0.0  # the back end folds it
        return self.target.cost(instruction).weight + _CONSTANT_WEIGHT * sum(map(_is_loaded, instruction.operands))

    def dying(
        self, roots: Iterable[Instruction], kept: Container[Value] = (), limit: int = MAX_DYING
    ) -> list[Instruction]:
        """`roots`, and the instructions that only they keep alive, unless `kept` has them."""
        found = list(roots)
        gone = set(found)
        lost_users: dict[Instruction, int] = {}
        for user in found:
            for operand in dict.fromkeys(user.operands):
                if isinstance(operand, Instruction) and operand not in gone and operand not in kept:
                    lost_users[operand] = lost_users.get(operand, 0) + 1
                    dies = lost_users[operand] == len(operand.users) and operand.op != "phi"
                    if dies and len(found) < min(limit, MAX_DYING) and is_removable(operand, self.module):
                        found.append(operand)
        return found

    def price(self, candidate: Proposal) -> tuple[float, float, bool]:
        """The weight of what goes, the weight of what comes, and whether the code gets shorter."""
        old = self.dying(candidate.replacements, candidate.kept)
        stored = {new for key, new in candidate.replacements.items() if _is_only_stored(key)}
        after = 0.0
        for each in candidate.new:
            source = each.operands[0].type
            if each in stored and each.op == "extractelement" and isinstance(source, VectorType):
                after += self.target.extract(source, lane_index(each), to_store=True).weight
            else:
                after += self.weight(each)
        return sum(map(self.weight, old)), after, size(candidate.new) < size(old)


class SharingBuilder(Builder):
    """Returns an equal instruction that it made before, or that the function already has, in place of a new one."""

    def __init__(self, before: Instruction, dominators: DominatorTree) -> None:
        super().__init__(before)
        self._before, self._dominators = before, dominators
        self._known: dict[object, Instruction] = {}

    def add(self, instruction: Instruction) -> Instruction:
        if instruction.op not in OPERATIONS or instruction.op == "freeze":
            return super().add(instruction)
        key = _key(instruction)
        if key not in self._known:
            self._known[key] = self._existing(instruction) or super().add(instruction)
        return self._known[key]

    def like(self, model: Instruction, operands: Sequence[Value], type: Type, flags: frozenset[str]) -> Instruction:
        """The operation of `model` on other operands, without its attributes and metadata."""
        return self.add(Instruction(model.op, type, operands, flags, predicate=model.predicate))

    def _existing(self, wanted: Instruction) -> Instruction | None:
        anchor = next((each for each in wanted.operands if isinstance(each, Local)), None)
        for user in islice(anchor.users, MAX_USERS) if anchor else ():
            if user.op != wanted.op or user is self._before or user.call or _key(user) != _key(wanted):
                continue
            if self._dominators.available(user, self._before):
                return user
        return None


def _key(each: Instruction) -> object:
    return each.op, each.type, tuple(each.operands), each.flags, each.predicate, each.indices, each.element_type


def _order(instruction: Instruction) -> int:
    return instruction.order


def _is_loaded(value: Value) -> bool:
    """Whether it is a vector constant with a lane other than zero."""
    if not isinstance(value, ConstAggregate):
        return False
    return any(not isinstance(each, (Poison, Undef)) and each is not zero(each.type) for each in value.elements)


def size(instructions: Collection[Instruction]) -> tuple[int, int]:
    """What decides between equal prices: the fewer instructions, and then the fewer that compute."""
    return len(instructions), sum(each.op != "shufflevector" for each in instructions)


def _is_only_stored(value: Instruction) -> bool:
    return value.has_one_use and next(iter(value.users)).op == "store"


def detached(values: Iterable[Value]) -> list[Instruction]:
    """The detached instructions that `values` are built from, operands first."""
    found: dict[Instruction, None] = {}

    def visit(value: Value) -> None:
        if isinstance(value, Instruction) and not value.block and value not in found:
            for operand in value.operands:
                visit(operand)
            found[value] = None

    for each in values:
        visit(each)
    return list(found)


def between(first: Instruction, last: Instruction) -> list[Instruction]:
    """The instructions from `first` to `last`; empty if they are far apart or in different blocks."""
    run = [first]
    while run[-1] is not last:
        if len(run) > MAX_DISTANCE or not run[-1].next:
            return []
        run.append(run[-1].next)
    return run


def lane_index(access: Instruction) -> int | None:
    """The lane of an extract or an insert, if it is a constant within a fixed vector."""
    index, type = access.operands[-1], access.operands[0].type
    if isinstance(index, ConstInt) and isinstance(type, VectorType) and index.value < type.count:
        return index.value
    return None


def as_extract(value: Value) -> tuple[Value, int] | None:
    """The vector and the lane that `value` is extracted from."""
    if isinstance(value, Instruction) and value.op == "extractelement" and (lane := lane_index(value)) is not None:
        return value.operands[0], lane
    return None


def as_operation(value: Value, *ops: str) -> Instruction | None:
    return value if isinstance(value, Instruction) and value.op in ops else None


def as_lanewise(value: Value) -> Instruction | None:
    """`value`, if each of its lanes is a function of the same lane of its vector operands."""
    if not isinstance(value, Instruction) or value.op == "freeze":  # two copies of a freeze may disagree
        return None
    if value.op not in OPERATIONS or not OPERATIONS[value.op].lanewise:
        return None
    source = value.operands[0].type
    if value.op == "bitcast" and (source.count != value.type.count or type(source) is not type(value.type)):
        return None
    return value


def same_operation(first: Instruction, second: Instruction) -> bool:
    """Whether they differ only in operands, flags and the number of lanes."""
    return (
        first.op == second.op
        and first.predicate == second.predicate
        and first.type.scalar is second.type.scalar
        and all(
            mine.type.scalar is theirs.type.scalar and type(mine.type) is type(theirs.type)
            for mine, theirs in zip(first.operands, second.operands)
        )
    )
