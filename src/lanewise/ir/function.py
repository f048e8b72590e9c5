"""Instructions, blocks and functions, and the few primitives that change them.

An instruction is made detached: it names its operands, but is not among their users until a block takes it.
So a pass may build, price and discard candidates freely. Attached IR changes only through the methods here,
which record their inverse while a journal is open (see `patches.py`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from lanewise.ir.operations import NO_FLAGS
from lanewise.ir.types import VOID, Type
from lanewise.ir.values import Argument, Global, Local, Value

if TYPE_CHECKING:
    from lanewise.ir.module import Module

NO_METADATA: Mapping[str, str] = MappingProxyType({})
_ORDER_GAP, _ORDER_STEP = 1 << 40, 1 << 20


class Call(NamedTuple):
    """How a call is spelt, apart from its callee and arguments."""

    tail: str = ""  # tail, musttail or notail
    prefix: tuple[str, ...] = ()  # the calling convention and the result's attributes
    signature: str = ""  # the parameter list of a variadic callee
    arguments: tuple[tuple[str, ...], ...] = ()  # each argument's attributes
    attributes: tuple[str, ...] = ()  # such as "#3"


class DebugRecord(NamedTuple):
    """A `#dbg_` line: `values` stand between the pieces of `template`. They are not uses."""

    template: tuple[str, ...]
    values: tuple[Value, ...]


Edit = tuple[Callable[..., object], tuple[object, ...]]  # one call of a primitive


class Instruction(Local):
    """One instruction. `op` is a key of `OPERATIONS`, or one of these:

    load, store                   plain accesses: operands are (pointer) and (value, pointer)
    ordered.load, ordered.store   volatile or atomic ones, with the same operands
    masked.load, masked.gather    (pointer, mask, other lanes); masked.store, masked.scatter: (value, pointer, mask)
    phi                           operands[i] arrives from targets[i]
    br                            () or (condition), to targets
    switch                        (value, *cases), to (default, *cases' targets)
    call, invoke                  (*arguments, *bundle operands, callee); an invoke goes to (normal, unwind)
    ret, unreachable, alloca
    any other keyword             opaque: operands stand between the pieces of `template`; it may do anything
    """

    __slots__ = (
        "align",
        "block",
        "call",
        "element_type",
        "flags",
        "indices",
        "metadata",
        "next",
        "operands",
        "order",
        "origin",
        "parent",
        "predicate",
        "previous",
        "records",
        "replacement",
        "targets",
        "template",
    )
    parent: Block  # `block`, where it is known to be attached; a detached instruction has none

    def __init__(
        self,
        op: str,
        type: Type,
        operands: Sequence[Value],
        flags: frozenset[str] = NO_FLAGS,
        *,
        predicate: str = "",
        align: int = 0,
        indices: tuple[int, ...] = (),
        element_type: Type = VOID,
        targets: tuple[Block, ...] = (),
        call: Call | None = None,
        template: tuple[str, ...] = (),
        metadata: Mapping[str, str] = NO_METADATA,
    ) -> None:
        self.op, self.type, self.operands, self.flags = op, type, list(operands), flags
        self.predicate = predicate
        self.align = align
        self.indices = indices  # a shuffle's mask (-1 is poison), or the path of an extractvalue or insertvalue
        self.element_type = element_type  # what a getelementptr steps over, or an alloca holds
        self.targets = targets
        self.call = call
        self.template = template
        self.metadata = metadata  # {"tbaa": "!5"}; never changed in place. Keys from "lanewise." are not printed
        self.name, self.users = None, {}
        self.block: Block | None = None
        self.previous: Instruction | None = None
        self.next: Instruction | None = None
        self.order = 0  # grows along the block
        self.records: tuple[DebugRecord, ...] = ()  # those that stand just before it
        self.replacement: Value | None = None  # what debug records name once it is gone
        self.origin: Instruction | None = None  # what it is a copy of, for explanations

    def __repr__(self) -> str:
        return f"<{self.op} {self.type} %{self.name or format(id(self) >> 4 & 0xFFFFF, 'x')}>"

    @property
    def callee(self) -> str:
        """The name that a direct call calls, without the `@`; else empty."""
        called = self.operands[-1] if self.op in ("call", "invoke") else None
        return called.text[1:] if isinstance(called, Global) else ""

    @property
    def arguments(self) -> list[Value]:
        return self.operands[: len(self.call.arguments)] if self.call else self.operands

    @property
    def pointer(self) -> Value:
        """The address of a load or store of any kind."""
        return self.operands[0 if self.type is not VOID else 1]

    @property
    def access_type(self) -> Type:
        """What a load or store of any kind moves."""
        return self.type if self.type is not VOID else self.operands[0].type

    def incoming(self, block: Block) -> Value:
        return self.operands[self.targets.index(block)]

    def copy(self, operands: Sequence[Value] | None = None, type: Type | None = None) -> Instruction:
        """A detached twin, perhaps with other operands or another type."""
        made = Instruction(
            self.op,
            type or self.type,
            self.operands if operands is None else operands,
            self.flags,
            predicate=self.predicate,
            align=self.align,
            indices=self.indices,
            element_type=self.element_type,
            targets=self.targets,
            call=self.call,
            template=self.template,
            metadata=self.metadata,
        )
        made.origin = self.origin or self if made.type is self.type else None
        return made

    def rewire(self, operands: Sequence[Value], targets: Sequence[Block] | None = None) -> None:
        """Give it other operands, and perhaps other targets."""
        if self.block:
            self.block.function.record(Instruction.rewire, self, self.operands, self.targets)
            self._count_uses(-1)
        self.operands = list(operands)
        self.targets = self.targets if targets is None else tuple(targets)
        if self.block:
            self._count_uses(1)

    def update(self, **fields: object) -> None:
        """Set fields other than operands and targets, such as `flags` or `metadata`."""
        self._set(fields)

    def _set(self, fields: Mapping[str, object]) -> None:
        if self.block:
            self.block.function.record(Instruction._set, self, {key: getattr(self, key) for key in fields})
        for key, value in fields.items():
            setattr(self, key, value)

    def detach(self) -> None:
        """Take it out of its block, debug records and all, to be inserted elsewhere."""
        block = self.parent
        block.function.record(Block.insert, block, self, self.next)
        self._count_uses(-1)
        if self.previous:
            self.previous.next = self.next
        else:
            block.first = self.next
        if self.next:
            self.next.previous = self.previous
        else:
            block.last = self.previous
        self.block = self.previous = self.next = None
        del self.parent

    def erase(self) -> None:
        """Take it out for good. Its debug records stay in the block."""
        if self.records and self.next:
            self.next.update(records=self.records + self.next.records)
            self.update(records=())
        self.detach()

    def _count_uses(self, change: int) -> None:
        for operand in self.operands:
            if isinstance(operand, Local):
                if count := operand.users.get(self, 0) + change:
                    operand.users[self] = count
                else:
                    del operand.users[self]
        if self.targets and self.op != "phi":
            self.targets[0].function.branch_edits += 1
            for target in self.targets:
                if change > 0:
                    target.branches[self] = None
                else:
                    target.branches.pop(self, None)


def replace_uses(old: Local, new: Value, users: Iterable[Instruction] | None = None) -> None:
    """Make `users` (by default, all) read `new` in place of `old`."""
    if users is None and isinstance(old, Instruction):
        old.update(replacement=new)
    for user in list(old.users if users is None else users):
        user.rewire([new if operand is old else operand for operand in user.operands])


class Block:
    __slots__ = ("branches", "first", "function", "last", "name")

    def __init__(self, function: Function, name: str | None = None) -> None:
        self.function, self.name = function, name
        self.first: Instruction | None = None
        self.last: Instruction | None = None
        self.branches: dict[Instruction, None] = {}  # the terminators that lead here

    def __repr__(self) -> str:
        return f"<block {self.name or format(id(self) >> 4 & 0xFFFFF, 'x')}>"

    def __iter__(self) -> Iterator[Instruction]:
        """The instructions. Take a `list` first if the block is going to change."""
        instruction = self.first
        while instruction:
            yield instruction
            instruction = instruction.next

    @property
    def terminator(self) -> Instruction:
        assert self.last is not None
        return self.last

    @property
    def successors(self) -> tuple[Block, ...]:
        assert self.last is not None
        return self.last.targets

    @property
    def predecessors(self) -> list[Block]:
        return [branch.block for branch in self.branches if branch.block]

    @property
    def phis(self) -> list[Instruction]:
        found, instruction = [], self.first
        while instruction and instruction.op == "phi":
            found.append(instruction)
            instruction = instruction.next
        return found

    @property
    def start(self) -> Instruction:
        """The first instruction that other code may stand before."""
        return next(each for each in self if each.op not in ("phi", "landingpad"))

    def insert(self, instruction: Instruction, before: Instruction | None = None) -> Instruction:
        """Attach `instruction` before another, or at the end."""
        previous = before.previous if before else self.last
        instruction.block = instruction.parent = self
        instruction.previous, instruction.next = previous, before
        low = previous.order if previous else 0
        if previous:
            previous.next = instruction
        else:
            self.first = instruction
        if before:
            before.previous = instruction
            instruction.order = low + min((before.order - low) // 2, _ORDER_STEP)
            if instruction.order == low:
                for position, each in enumerate(self, 1):
                    each.order = position * _ORDER_GAP
        else:
            self.last = instruction
            instruction.order = low + _ORDER_GAP
        instruction._count_uses(1)
        self.function.record(Instruction.detach, instruction)
        return instruction


class Function:
    """A function's body, and the parts of its header that passes read."""

    def __init__(self, module: Module, name: str, return_type: Type, arguments: list[Argument]) -> None:
        self.module, self.name, self.return_type, self.arguments = module, name, return_type, arguments
        self.blocks: list[Block] = []
        self.prefix: tuple[str, ...] = ()  # linkage, calling convention and the result's attributes
        self.variadic = False
        self.suffix = ""  # what follows the parameter list
        self.attributes: dict[str, str] = {}  # {"nounwind": "", "memory": "read", "target-cpu": "znver4"}
        self.added_attributes: dict[str, str] = {}  # string attributes that replace those it came with
        self.groups_apart: dict[str, set[str]] = {}  # see `groups.py`
        self.groups_unseen: dict[str, set[str]] = {}
        self.journal: list[Edit] | None = None  # the inverse of each edit
        self.edits = 0  # grows with each change, undoing included
        self.branch_edits = 0  # the same, for the changes to edges

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    def add_block(self, after: Block | None = None, name: str | None = None) -> Block:
        block = Block(self, name)
        self._place(block, self.blocks.index(after) + 1 if after else len(self.blocks))
        return block

    def move_block(self, block: Block, position: int) -> None:
        self._unplace(block)
        self._place(block, position)

    def remove_block(self, block: Block) -> None:
        """Drop `block` and its instructions. Phis that name it are the caller's to mend."""
        for instruction in list(block):
            instruction.detach()
        self._unplace(block)

    def _place(self, block: Block, position: int) -> None:
        self.blocks.insert(position, block)
        self.branch_edits += 1
        self.record(Function._unplace, self, block)

    def _unplace(self, block: Block) -> None:
        self.record(Function._place, self, block, self.blocks.index(block))
        self.branch_edits += 1
        self.blocks.remove(block)

    def record(self, primitive: Callable[..., object], *arguments: object) -> None:
        self.edits += 1
        if self.journal is not None:
            self.journal.append((primitive, arguments))
