"""Every kind of change to a function. Passes make these; `Session.commit` checks and applies them.

A change to control flow is a patch with a claim about it. The checker reads the function before and after the patch,
and trusts nothing of the claim. Each `kind` is a counter of `-stats`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lanewise.ir.function import Block, Instruction
from lanewise.ir.patches import Patch
from lanewise.ir.rewrite import Assumption, Rewrite
from lanewise.ir.witnesses import Witness


@dataclass
class Reshape:
    """The loop-free region from the start of one block up to another is replaced by one that refines it.

    Without a `region`, blocks and edges are only split, and each path runs the same instructions as before.
    """

    kind: str
    patch: Patch
    region: tuple[Block, Block] | None = None
    assumptions: Sequence[Assumption] = ()  # about the old code


@dataclass
class Unfold:
    """One instruction becomes two-way branches: a switch, or an access whose address a select or a phi chooses.

    An access stands alone in its block, and gets an arm for each choice.
    """

    kind: str
    patch: Patch
    original: Instruction


@dataclass
class Version:
    """Where the run-time check that `branch` tests passes, `copies` run in place of their originals.

    The facts that the check establishes are marked on the copies. With no `copies`, the check stands at the function's
    entry: the body itself is marked, and the function's fallback is called where the check fails.
    """

    kind: str
    patch: Patch
    branch: Instruction
    copies: Mapping[Instruction, Instruction]  # by original


@dataclass
class Reloop:
    """A loop is replaced by one that carries other values from one iteration to the next. The witness says which.

    The first of `phases` only splits edges, adds phis and copies invariants. The last only takes phis away, or gives
    the old loop a way back to the new one.
    """

    kind: str
    phases: tuple[Patch, Patch, Patch]
    witness: Witness

    @property
    def patch(self) -> Patch:
        return _joined(*self.phases)


@dataclass
class Recount:
    """Calls that count references to Numba's arrays cancel each other, or come later. `splits` only splits edges."""

    kind: str
    splits: Patch
    moves: Patch

    @property
    def patch(self) -> Patch:
        return _joined(self.splits, self.moves)


@dataclass
class Trusted:
    """It rests on what Numba's runtime does, which the IR does not say. Tests check these."""

    kind: str
    patch: Patch


@dataclass
class Hint:
    """It only sets metadata that steers later passes, and needs no proof."""

    kind: str
    patch: Patch


def _joined(*patches: Patch) -> Patch:
    added = {it: None for each in patches for it in each.added}
    return Patch([edit for each in patches for edit in each.edits], list(added))


Change = Rewrite | Reshape | Unfold | Version | Reloop | Recount | Trusted | Hint
