"""Offers to flatten each chain of hammocks. If arrays may overlap, the branches stay as a fallback."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, takewhile

from lanewise.analysis.dependences.distances import NO_OVERLAP, apart_in_one_run
from lanewise.analysis.dependences.order import Dependences
from lanewise.analysis.evolution.addresses import Stream
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.readable import is_sanitized
from lanewise.candidates import Candidate
from lanewise.ir.branches import jump, redirect, split_block, split_edges
from lanewise.ir.changes import Reshape, Version
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.hints import is_open
from lanewise.ir.locations import locations
from lanewise.ir.patches import draft
from lanewise.report.records import Remark
from lanewise.session import Session, Step
from lanewise.transform.forwarding.redundant_loads import without_repeats
from lanewise.transform.if_conversion.hammocks import MAX_BETWEEN, Hammock, chains_of_hammocks, is_plain
from lanewise.transform.if_conversion.predication import (
    drop_needless_masks,
    flatten,
    mask_accesses,
    spell_addresses,
)
from lanewise.transform.versioning.checks import may_add_copies
from lanewise.transform.versioning.regions import add_version

_MAX_CHECKS = 8


def candidates(session: Session) -> Iterator[Candidate]:
    function = session.function
    if not session.target.vector_bits or not may_add_copies(function) or is_sanitized(function):
        return
    for chain in reversed([chain for chain in chains_of_hammocks(function) if is_open(chain[0].head)]):
        if chain[0].head in session.analyses.loops.dominators.rank and _is_intact(chain):
            conversion = _Conversion(session, chain)
            if len(conversion.pairs) <= _MAX_CHECKS:
                guards = (NO_OVERLAP,) * bool(conversion.pairs)
                yield Candidate(conversion.region, conversion.steps, True, conversion.remark, guards)


def _is_intact(chain: list[Hammock]) -> bool:
    """A neighbouring chain may have taken the start or the end of one of its blocks."""
    blocks = {each for hammock in chain for each in (*hammock.arms, hammock.join)}
    return all(hammock.head.last and blocks.issuperset(hammock.head.successors) for hammock in chain)


class _Conversion:
    """Its region is the chain, and the plain code around it."""

    def __init__(self, session: Session, chain: list[Hammock]) -> None:
        self.session, self.chain, self.aliasing = session, chain, session.analyses.aliasing
        where = locations([hammock.head.terminator for hammock in chain])
        self.remark = Remark(f"turned {len(chain)} branches into selects", locations=where)
        self.between = [each for hammock in chain for each in (hammock.head, *hammock.arms)][1:]
        self.tail = self._tail()
        self.region = self._with_lead([it for block in self.between for it in block] + self.tail)
        self.groups = self._streams()
        self.pairs = [
            (one, other)
            for one, other in combinations(range(len(self.groups)), 2)
            if not all(
                self.aliasing.apart(a, b)
                for a in self.groups[one]
                for b in self.groups[other]
                if "store" in (a.op, b.op)
            )
        ]

    def steps(self) -> Iterator[Step]:
        session = self.session
        evolution = Evolution(session.analyses.loops, [], session.layout)
        checks = apart_in_one_run(
            [(self.groups[a], self.groups[b]) for a, b in self.pairs], self.aliasing, evolution, None
        )
        with draft(session.function) as patch:
            blocks = self._isolate()
            version = add_version(blocks, checks, evolution, self.groups, self.pairs) if checks else None
        always = [blocks[0], blocks[-1], *(hammock.head for hammock in self.chain[1:])]
        if version:
            yield Step(Version("overlap-test", patch, *version))
            blocks, always = ([version[1][each.terminator].parent for each in some] for some in (blocks, always))
        else:
            yield Step(Reshape("split", patch))
        flat, (end,) = blocks[0], blocks[-1].successors
        old = [it for block in blocks for it in block if it.op in ("load", "store")]
        assumptions = Dependences(old, session.analyses.aliasing).assumptions(old)
        with draft(session.function) as patch:
            _flatten(session, blocks, set(always))
        yield Step(Reshape("branches", patch, (flat, end), assumptions), self.remark)
        yield from without_repeats(session, flat)

    def _tail(self) -> list[Instruction]:
        """The plain start of the last join, unless other code leads there too."""
        last = self.chain[-1]
        limit = len(last.join.phis) + MAX_BETWEEN if last.owns_join else 0
        return list(islice(takewhile(is_plain, last.join), limit))

    def _with_lead(self, rest: list[Instruction]) -> list[Instruction]:
        """Add the plain code before the first branch, back to what the addresses start from."""
        lead = [self.chain[0].head.terminator]
        accesses = (it for it in (*self.chain[0].head, *rest) if it.op in ("load", "store"))
        roots = {value for it in accesses for value, _ in self.aliasing.address(it).sum[0]}
        while (
            len(lead) <= MAX_BETWEEN
            and (it := lead[-1].previous)
            and is_plain(it)
            and it.op != "phi"
            and it not in roots
        ):
            lead.append(it)
        return [*reversed(lead), *rest]

    def _streams(self) -> list[list[Instruction]]:
        """The accesses whose addresses are known before the region, by stream."""
        inside, streams = set(self.region), dict[Stream, list[Instruction]]()
        for it in (it for it in self.region if it.op in ("load", "store")):
            address = self.aliasing.address(it)
            if inside.isdisjoint(value for value, _ in address.sum[0]):
                streams.setdefault(address.stream, []).append(it)
        return list(streams.values())

    def _isolate(self) -> list[Block]:
        """Give the region blocks of its own, with one way in and one way out."""
        last, end = self.chain[-1], self.chain[-1].join
        if not last.owns_join:
            end = split_edges([each for each in end.predecessors if each is last.head or each in last.arms], end)
        after = self.tail[-1].next if self.tail else end.start
        assert after
        split_block(after)
        return [split_block(self.region[0]), *self.between, end]


def _flatten(session: Session, blocks: Sequence[Block], always: set[Block]) -> None:
    """The first block takes over the work of all."""
    flat, (end,) = blocks[0], blocks[-1].successors
    made, copies, conditions = flatten(blocks, always)
    for phi in end.phis:
        redirect(phi, blocks[-1], flat)
    inside = set(blocks)
    for it, copy in copies.items():
        replace_uses(it, copy, [user for user in it.users if user.block not in inside])
    for it in list(flat):
        it.detach()
    for block in blocks[1:]:
        session.function.remove_block(block)
    for it in (*made, jump(end)):
        flat.insert(it)
    spell_addresses(flat, conditions)
    drop_needless_masks(flat, conditions)
    mask_accesses(session, flat, conditions)
    session.erase_unused(list(flat)[:-1], within=flat)  # a reshape leaves all else as it was
