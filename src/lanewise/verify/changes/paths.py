"""Shows that each path through a patched function runs the same instructions as before, on the same values.

An instruction is *real* if it stands on both sides, or is a copy. The rest is *glue*: jumps, phis and a run-time check.
From each real instruction, both sides must come through their glue to the same next one, and on the way give the real
phis the same values. That each definition dominates its uses is left to LLVM's verifier.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping

from lanewise.ir.function import Block, Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.values import Constant, Value
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.semantics.instructions import is_harmless
from lanewise.verify.verdict import Refuted

SCOPES = "alias.scope", "noalias"
_DECLARATION = "llvm.experimental.noalias.scope.decl"
Moves = tuple[dict[Value, Value], ...]  # for each block on the way, what its real phis are given
Arrival = tuple[Value, Moves]


class SamePaths:
    """Raises `Refuted`. `check` is the branch of a `Version`; with no `copies`, only its passing side is followed.

    The caller shows that the added loads in `safe` cannot fault.
    """

    def __init__(
        self,
        before: FunctionState,
        after: FunctionState,
        check: Instruction | None = None,
        copies: Mapping[Instruction, Instruction] | None = None,
        safe: Container[Instruction] = (),
    ) -> None:
        self.before, self.after, self.check, self.safe = before, after, check, safe
        self.originals: dict[Value, Instruction] = {
            copy: each for each, copy in (copies or {}).items() if each in before.states
        }
        self.marks_body = check is not None and not copies
        self.constants: dict[tuple[Value, Value], None] = {}  # what the body reads in place of a value
        slots = [it for it in before.blocks[before.entry] if it.op == "alloca" and not before.states[it].operands]
        self._frame = {it for it in slots if it in after.states and after.states[it].block is after.entry}

    def compare(self) -> None:
        before, after = self.before, self.after
        self._same_way((before.blocks[before.entry][0], None), (after.blocks[after.entry][0], None))
        for it, new in after.states.items():
            if not self._is_real(it):
                continue
            old = before.states[self.originals.get(it, it)]
            if new == old and new.next in before.states and self._frame.isdisjoint((it, new.next)):
                continue  # it reads the same, and the same instruction follows
            if new == old and it.op != "phi" and not all(each in after.blocks for each in new.targets):
                continue  # it leads away from all that the patch touches
            marks = SCOPES if self.marks_body else (GROUP, "llvm.loop") * (it in self.originals)
            if it.op == "phi":  # its operands count on the edges that they come by
                new = new._replace(operands=old.operands)
            if not old.does_the_same(new, marks):
                raise Refuted(f"an instruction {it.op} is not what it was")
            if it.op == "phi":
                continue
            for one, other in zip(old.operands, new.operands):
                self._same_value(self._origin(before, one), self._origin(after, other))
            if old.next and new.next and it not in self._frame:
                self._same_way((old.next, None), (new.next, None))
            for source, target in zip(old.targets, new.targets, strict=True):
                self._same_way((before.blocks[source][0], old.block), (after.blocks[target][0], new.block))
        if self.originals:
            self._check_sides()

    def _is_real(self, it: Value) -> bool:
        return it in self.originals or (it in self.before.states and it in self.after.states)

    def _origin(self, side: FunctionState, value: Value, seen: tuple[Value, ...] = ()) -> Value:
        """The original behind a copy, or behind a phi of the glue that joins one value's copies."""
        if isinstance(value, Instruction) and value.op == "phi" and value in side.states and not self._is_real(value):
            seen += (value,)
            found = {self._origin(side, each, seen) for each in side.states[value].operands if each not in seen}
            return found.pop() if len(found) == 1 else value
        return self.originals.get(value, value)

    def _same_value(self, old: Value, new: Value) -> None:
        if old is not new:
            if not self.marks_body or not isinstance(new, Constant):
                raise Refuted("an instruction reads another value than before")
            self.constants[old, new] = None

    def _same_way(self, old: tuple[Instruction, Block | None], new: tuple[Instruction, Block | None]) -> None:
        ((wanted, moves),) = self._arrivals(self.before, *old, {}, ())
        for found, others in self._arrivals(self.after, *new, {}, ()):
            if found is not wanted or [each.keys() for each in moves] != [each.keys() for each in others]:
                raise Refuted("a path leads to another instruction than before")
            for one, other in zip(moves, others):
                for phi, value in one.items():
                    self._same_value(value, other[phi])

    def _arrivals(
        self, side: FunctionState, it: Instruction, source: Block | None, held: dict[Value, Value], moves: Moves
    ) -> Iterator[Arrival]:
        """Run the glue from `it`, which starts its block if there is a `source`. `held` has the glue's phis so far."""
        given: dict[Value, Value] = {}
        while True:
            state = side.states[it]
            if it.op == "phi":
                if source not in state.targets:
                    raise Refuted("a phi has no value for an edge")
                value = state.operands[state.targets.index(source)]
                given[it] = held.get(value) or self._origin(side, value)
            elif it not in self._frame and (self._is_real(it) or not state.next):
                break
            elif it not in self._frame and (
                side is self.before
                or not (is_harmless(it, state.operands) or it.callee == _DECLARATION or it in self.safe)
            ):
                raise Refuted(f"an instruction {it.op} is {'lost' if side is self.before else 'added'}")
            assert state.next
            it = state.next
        if real := {self.originals.get(phi, phi): value for phi, value in given.items() if self._is_real(phi)}:
            moves += (real,)
        if self._is_real(it):
            yield self.originals.get(it, it), moves
        elif it in held or it.op != "br" or (state.operands and it is not self.check):
            raise Refuted("a branch is lost or added")
        else:
            held = held | {phi: value for phi, value in given.items() if not self._is_real(phi)} | {it: it}
            for target in state.targets[: 1 if self.marks_body else 2]:
                yield from self._arrivals(side, side.blocks[target][0], state.block, held, moves)

    def _check_sides(self) -> None:
        """Copies run only where the check has passed, and neither side reads what the other computes."""
        assert self.check
        after, check = self.after, self.after.states[self.check]
        passed, failed = (after.reached(each, last=check.block) for each in check.targets)
        for blocks, foreign in (
            (passed, set(self.originals.values())),
            (failed + after.reached(after.entry, check.block), set(self.originals)),
        ):
            for block in (each for each in blocks if each in after.blocks):
                if not foreign.isdisjoint(after.blocks[block]) or not foreign.isdisjoint(after.reads(block)):
                    raise Refuted("the two versions do not keep to themselves")
