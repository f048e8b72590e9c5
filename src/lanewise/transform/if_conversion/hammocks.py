"""Finds small branches that meet again, one after the other, as an unrolled loop leaves them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.effects import is_speculatable
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.hints import branch_odds
from lanewise.ir.types import DOUBLE, FLOAT, I8, I16, I32, I64, PTR

_ELEMENTS = frozenset({I8, I16, I32, I64, FLOAT, DOUBLE})
_LOPSIDED = 0.85
MAX_BETWEEN = 64  # instructions before, between and after hammocks that are taken with them
_MAX_ARMS, _MAX_WORK, _MAX_HAMMOCKS = 6, 48, 32


class Hammock(NamedTuple):
    """Every way from `head` leads through arms to `join`, and there is no other way into an arm."""

    head: Block
    arms: list[Block]  # each after its predecessors
    join: Block

    @property
    def owns_join(self) -> bool:
        return all(each is self.head or each in self.arms for each in self.join.predecessors)

    @property
    def shape(self) -> tuple[str, ...]:
        return tuple(sorted(it.op for arm in self.arms for it in arm if it.op not in ("getelementptr", "br", "phi")))


def chains_of_hammocks(function: Function) -> Iterator[list[Hammock]]:
    """Runs in which each hammock starts where the last one joins, and most have a twin."""
    hammocks = {block: hammock for block in function.blocks if (hammock := _hammock_at(block))}
    taken: set[Block] = set()
    for block in hammocks:
        chain: list[Hammock] = []
        while block in hammocks and block not in taken and len(chain) < _MAX_HAMMOCKS:
            between = list(block)[:-1]
            if chain and not (chain[-1].owns_join and len(between) <= MAX_BETWEEN and all(map(is_plain, between))):
                break
            chain.append(hammocks[block])
            taken.update([block, *hammocks[block].arms])
            block = hammocks[block].join
        twins = sum(count for shape, count in Counter(each.shape for each in chain).items() if shape and count > 1)
        if 2 * twins > len(chain):
            yield chain


def is_plain(it: Instruction) -> bool:
    """Whether it can run under a mask."""
    if it.op in ("load", "store"):
        return it.access_type in _ELEMENTS and it.pointer.type is PTR
    return it.op == "phi" or is_speculatable(it)


def _hammock_at(head: Block) -> Hammock | None:
    if len(head.successors) != 2 or not _branches_plainly(head):
        return None
    arms: list[Block] = []
    ahead, work = dict.fromkeys(head.successors), 0
    while len(ahead) > 1:
        ready = (each for each in ahead if all(source is head or source in arms for source in each.predecessors))
        arm = next((each for each in ready if each is not head and _branches_plainly(each)), None)
        if arm is None or len(arms) == _MAX_ARMS:
            return None
        for it in arm:
            work += 1
            if work > _MAX_WORK or not (is_plain(it) or it is arm.terminator):
                return None
        arms.append(arm)
        del ahead[arm]
        ahead.update(dict.fromkeys(arm.successors))
    (join,) = ahead
    return None if join is head else Hammock(head, arms, join)


def _branches_plainly(block: Block) -> bool:
    """Not one that the programmer, or a profile, expects to go one way."""
    end = block.terminator
    return (
        end.op == "br"
        and len(set(end.targets)) == len(end.targets)
        and max(branch_odds(end).values(), default=0) < _LOPSIDED
    )
