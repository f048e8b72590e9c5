"""Each chain of hammocks is flattened on trial. If arrays may overlap, the branches stay as a fallback."""

from __future__ import annotations

from contextlib import suppress
from itertools import combinations

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.dependences.distances import apart_in_one_run
from lanewise.analysis.dominators import DominatorTree
from lanewise.analysis.evolution.addresses import Stream
from lanewise.analysis.evolution.checks import Check
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import loops_of
from lanewise.analysis.readable import is_sanitized
from lanewise.ir.branches import add_phi, branch, jump, redirect, split_edges
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.groups import mark_groups
from lanewise.ir.locations import locations
from lanewise.ir.rewrite import Restructure
from lanewise.ir.types import PTR
from lanewise.ir.values import Value
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.slp.graph.regions import COLD
from lanewise.slp.vectorizer import vectorize
from lanewise.transform.forwarding.redundant_loads import remove_repeats
from lanewise.transform.if_conversion.hammocks import MAX_BETWEEN, Hammock, chains_of_hammocks, is_plain
from lanewise.transform.if_conversion.predication import (
    Entangled,
    drop_needless_masks,
    flatten,
    mask_accesses,
    spell_addresses,
)
from lanewise.transform.versioning.checks import Tester, may_add_copies

_LEAST_SPEEDUP = 1.25
_BRANCH = 2.0  # the weight of one that is predicted well
_WORK, _MAX_TESTS = 5_000, 8  # trials in one function, times its blocks


def run(session: Session) -> None:
    function = session.function
    if not session.target.vector_bits or not may_add_copies(function) or is_sanitized(function):
        return
    if session.layout.index_bits(PTR) != 64:
        return
    chains = [chain for chain in chains_of_hammocks(function) if COLD not in chain[0].head.terminator.metadata]
    reachable = DominatorTree(function).rank if chains else {}
    for chain in reversed(chains[: max(2, _WORK // len(function.blocks))]):
        if chain[0].head in reachable and _is_intact(chain):
            with suppress(Entangled), session.trial() as trial:
                trial.keep = _Conversion(session, chain).pays()


def _is_intact(chain: list[Hammock]) -> bool:
    """A neighbouring chain may have taken the start or the end of one of its blocks."""
    blocks = {each for hammock in chain for each in (*hammock.arms, hammock.join)}
    return all(hammock.head.last and blocks.issuperset(hammock.head.successors) for hammock in chain)


class _Conversion:
    def __init__(self, session: Session, chain: list[Hammock]) -> None:
        self.session, self.function, self.chain = session, session.function, chain
        self.aliasing = Aliasing(self.function)
        self.evolution = Evolution(loops_of(self.function), [], session.layout)
        self.before = self.tests = 0.0

    def pays(self) -> bool:
        session, where = self.session, locations([hammock.head.terminator for hammock in self.chain])
        remark = Remark(f"turned {len(self.chain)} branches into selects", locations=where)
        if not session.commit(Restructure("branches", self._convert), remark):
            return False
        remark.guards = ("the arrays do not overlap",) * bool(self.tests)
        remove_repeats(session, self.flat)
        if not vectorize(session, [self.flat]):
            return False
        remark.cost_before = self.before
        remark.cost_after = self.tests + sum(session.target.cost(it).weight for it in self.flat)
        return remark.cost_after * _LEAST_SPEEDUP + session.options.slp_threshold < self.before

    def _convert(self) -> None:
        head, (blocks, always, rest) = self.chain[0].head, self._isolate()
        self.before = self._scalar_cost(blocks, always)
        self.flat = flat = self.function.add_block(head)
        copies, conditions = flatten(blocks, always, flat)
        flat.insert(jump(rest))
        tests = self._keep_apart(blocks, copies)
        build = Builder(self.chain[0].arms[0].terminator)
        build.add(branch(Tester(self.evolution, build).passes(tests), flat, blocks[0]) if tests else jump(flat))
        head.terminator.erase()
        for each in build.made:
            head.insert(each)
        inside = set(blocks)
        for it in [it for block in blocks for it in block]:
            if outside := [user for user in it.users if user.block not in inside]:
                joined = add_phi(rest, [(copies[it], flat), (it, blocks[-1])]) if tests else copies[it]
                replace_uses(it, joined, outside)
        for block in blocks:
            if tests:
                block.terminator.update(metadata={**block.terminator.metadata, COLD: ""})
            else:
                self.function.remove_block(block)
        spell_addresses(flat, conditions)
        drop_needless_masks(flat, conditions)
        mask_accesses(self.session, flat, conditions)
        self.session.erase_unused(list(flat)[:-1])
        self.tests = sum(test.weight for test in tests)

    def _isolate(self) -> tuple[list[Block], set[Block], Block]:
        """Cut out the chain and the plain code around it. Returns its blocks, those that always run, and the next."""
        head, last = self.chain[0].head, self.chain[-1]
        end = last.join
        if not last.owns_join:
            end = split_edges([each for each in end.predecessors if each is last.head or each in last.arms], end)
        plain = len(end.phis) + MAX_BETWEEN
        rest = _split(end, next(it for at, it in enumerate(end) if at == plain or not is_plain(it)))
        between = [each for hammock in self.chain for each in (hammock.head, *hammock.arms)][1:]
        accesses = [it for block in (head, *between, end) for it in block if it.op in ("load", "store")]
        roots = {value for it in accesses for value, _ in self.aliasing.address(it).sum[0]}
        start = head.terminator
        for _ in range(MAX_BETWEEN):
            if (it := start.previous) and is_plain(it) and it.op != "phi" and it not in roots:
                start = it
        first = _split(head, start)
        return [first, *between, end], {first, end, *(hammock.head for hammock in self.chain[1:])}, rest

    def _scalar_cost(self, blocks: list[Block], always: set[Block]) -> float:
        often: dict[Block, float] = {}
        total = 0.0
        for block in blocks:
            ways = (often[each] / len(each.successors) for each in block.predecessors)
            often[block] = 1.0 if block in always else sum(ways)
            work = sum(self.session.target.cost(it).weight for it in list(block)[:-1])
            total += often[block] * (work + _BRANCH * (len(block.successors) - 1))
        return total

    def _keep_apart(self, blocks: list[Block], copies: dict[Value, Value]) -> list[Check]:
        """The tests for arrays that may overlap. The copies of their accesses are marked as apart."""
        aliasing, streams = self.aliasing, dict[Stream, list[Instruction]]()
        for it in (it for block in blocks for it in block if it.op in ("load", "store")):
            if not any(value in copies for value, _ in aliasing.address(it).sum[0]):
                streams.setdefault(aliasing.address(it).stream, []).append(it)
        groups = list(streams.values())
        pairs = [
            (one, other)
            for one, other in combinations(range(len(groups)), 2)
            if not all(aliasing.apart(a, b) for a in groups[one] for b in groups[other] if "store" in (a.op, b.op))
        ]
        if len(pairs) > _MAX_TESTS:
            raise Entangled
        if pairs:
            mark_groups([[copies[it] for it in group] for group in groups], pairs)  # type: ignore[misc]
        return apart_in_one_run([(groups[a], groups[b]) for a, b in pairs], aliasing, self.evolution, None)


def _split(block: Block, start: Instruction) -> Block:
    """Move `start` and all that follows to a new block, which the old one jumps to."""
    tail = block.function.add_block(block)
    for phi in (phi for successor in dict.fromkeys(block.successors) for phi in successor.phis):
        redirect(phi, block, tail)
    for it in [it for it in block if it.order >= start.order]:
        it.detach()
        tail.insert(it)
    block.insert(jump(tail))
    return tail
