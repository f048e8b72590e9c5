"""A change within blocks, and the facts from outside that it rests on. The checker derives each before it uses it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value


@dataclass(frozen=True)
class Disjoint:
    """No access of `first` shares a byte with one of `second`, where either writes."""

    first: tuple[Instruction, ...]
    second: tuple[Instruction, ...]
    reason: str  # objects, noalias, tbaa, scopes, constant, fields or guard


@dataclass(frozen=True)
class Untouched:
    """`bystander`, a call or another opaque instruction, may change places with `accesses`."""

    bystander: Instruction
    accesses: tuple[Instruction, ...]


@dataclass(frozen=True)
class Readable:
    """Where `access` runs, its pointer has this alignment, and the bytes from `start` to `end` past it exist."""

    access: Instruction
    start: int
    end: int
    align: int = 1


@dataclass(frozen=True)
class InRange:
    """Each lane of `value` is poison or, read as signed, in low..high inclusive."""

    value: Value
    low: int
    high: int


@dataclass(frozen=True)
class UnreadLanes:
    """No result of the program depends on the lanes of `value` whose bits are set in `lanes`."""

    value: Instruction
    lanes: int


@dataclass(frozen=True)
class Computed:
    """Where the float `value` is a NaN, an operation computed it. So its payload is not fixed."""

    value: Value


Assumption = Disjoint | Untouched | Readable | InRange | UnreadLanes | Computed


@dataclass
class Span:
    """In one block, the run of instructions `old` that ends just before `before` becomes `new`.

    `old` may be empty. `new` holds detached instructions and those of `old` that stay, in their new order.
    """

    before: Instruction
    old: Sequence[Instruction]
    new: Sequence[Instruction]

    @property
    def block(self) -> Block:
        return self.before.parent


@dataclass
class Rewrite:
    """A change that leaves the control flow alone. The checker tries to prove it.

    After the spans are in place, every remaining use of a key of `replacements`, in a span or outside,
    reads its value instead. Whatever that leaves unused and without effects is erased.
    """

    kind: str  # the `-stats` counter, such as "extract-extract"
    spans: Sequence[Span]  # a span's block comes after the blocks that dominate it
    replacements: Mapping[Instruction, Value] = field(default_factory=dict)
    assumptions: Sequence[Assumption] = ()
    # For each new phi, the old value that each of its lanes holds; None for a lane that nothing reads.
    # The checker assumes this where the phi's block starts, and proves it on each edge into it.
    phi_lanes: Mapping[Instruction, Sequence[Value | None]] = field(default_factory=dict)
    phi_order: Sequence[int] = ()  # if given, lane i of each new phi holds what is listed for its lane phi_order[i]

    @classmethod
    def replacing(
        cls, kind: str, root: Instruction, value: Value, new: Sequence[Instruction], *assumptions: Assumption
    ) -> Rewrite:
        """The usual fold: `new` takes the place of `root`, whose users read `value`."""
        assert root.next is not None
        return cls(kind, [Span(root.next, [root], new)], {root: value} if root.users else {}, assumptions)

    @classmethod
    def scattered(
        cls, kind: str, changes: Mapping[Instruction, Sequence[Instruction]], replacements: Mapping[Instruction, Value]
    ) -> Rewrite:
        """Each key of `changes`, which are in the order in which they run, gives way to its instructions."""
        spans: list[Span] = []
        for old, new in changes.items():
            assert old.next is not None
            run = spans.pop() if spans and spans[-1].before is old else Span(old, [], [])
            spans.append(Span(old.next, [*run.old, old], [*run.new, *new]))
        return cls(kind, spans, replacements)
