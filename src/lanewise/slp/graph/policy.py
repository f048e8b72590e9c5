"""The first choices of one attempt, and the only way to read them.

What is read through a `PolicyView` is known afterwards. So the search varies just the fields that made a difference,
and a cached result serves just the policies that would have given it, with no list of fields to keep up by hand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Item = TypeVar("Item")
Switch = Literal["narrow", "sums", "unique", "by_address", "butterflies", "dots", "merge", "odd"]


@dataclass(frozen=True)
class Policy:
    """Several policies compete for the same code."""

    lanes: int  # the most that a seed may have
    mixed: str = "alternate"  # what unlike lanes become: "alternate", "split" or "regroup"
    narrow: bool = True  # compute in the fewest bits that hold the values
    sums: bool = True  # line up the terms of integer sums that are grouped differently
    unique: bool = True  # compute a repeated lane once, and shuffle
    by_address: bool = True  # order a reduction's terms by address, not by formula
    butterflies: bool = True  # compute a + b and a - b from one vector and a shuffle of it
    dots: bool = True  # expand sums to products of 16-bit values
    merge: bool = True  # compute short runs of like stores as one wide vector
    cut: str = "start"  # a run of stores is sliced from its "start", from its "end", or by "formula"
    rootless: bool = False  # also pack like operations that no root leads to
    odd: bool = True  # pad 3, 6 or 7 lanes to a vector, rather than split them


@dataclass
class Traced(Generic[Item]):
    """A result, with all that was read of the policy to get it."""

    result: Item
    read: dict[str, object]
    widest: int


class PolicyView:
    """
    >>> view = PolicyView(Policy(8))
    >>> view.slices("abcde"), view.widest, [*view.read]
    ([['a', 'b', 'c', 'd']], 4, ['lanes'])
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.read: dict[str, object] = {}
        self.widest = 0  # the most lanes that were granted: any policy with that many would grant the same

    def prefers(self, field: Switch) -> bool:
        self.read[field] = answer = getattr(self._policy, field)
        return bool(answer)

    def way(self, field: Literal["mixed", "cut"]) -> str:
        self.read[field] = answer = getattr(self._policy, field)
        return str(answer)

    @property
    def lanes(self) -> int:
        self.read["lanes"] = self._policy.lanes
        return self._policy.lanes

    def allows(self, count: int) -> bool:
        """Whether a vector may have `count` lanes."""
        if count > self.lanes:
            return False
        self.widest = max(self.widest, count)
        return True

    def slices(self, items: Sequence[Item]) -> list[list[Item]]:
        """Cut `items` into the lanes of whole vectors, the widest first. Single items are left out."""
        found, rest, width = [], list(items), self.lanes
        while len(rest) > 1:
            if len(rest) >= width or (4 * len(rest) >= 3 * width and self.prefers("odd")):
                found.append(rest[:width])
                self.widest = max(self.widest, width)
                del rest[:width]
            else:
                width //= 2
        return found

    def recall(self, known: list[Traced[Item]], make: Callable[[PolicyView], Item]) -> Item:
        """What `make` gives under this policy: one of `known` if its answers still hold, else a new one of them."""
        policy = self._policy
        for traced in known:
            if not traced.read or all(getattr(policy, field) == answer for field, answer in traced.read.items()):
                break
        else:
            view = PolicyView(policy)
            known.append(traced := Traced(make(view), view.read, view.widest))
        if traced.read:
            self.read.update(traced.read)
            self.widest = max(self.widest, traced.widest)
        return traced.result
