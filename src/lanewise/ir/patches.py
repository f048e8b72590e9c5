"""Edits as data: recording them, taking them back, and making them again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lanewise.ir.function import Edit, Function, Instruction
from lanewise.ir.values import Local


@dataclass
class Patch:
    """Edits that can be made to the function as it was when they were drafted."""

    edits: Sequence[Edit] = ()
    added: Sequence[Instruction] = ()  # the new instructions that they leave in the function

    def apply(self) -> None:
        for primitive, arguments in self.edits:
            primitive(*arguments)


@contextmanager
def draft(function: Function) -> Iterator[Patch]:
    """The edits made inside are taken back at the end, and the patch then holds them."""
    patch, outer, inverses = Patch(), function.journal, list[Edit]()
    function.journal = inverses
    try:
        yield patch
    finally:
        inserted = [arguments[0] for primitive, arguments in inverses if primitive is Instruction.detach]
        standing = dict.fromkeys(each for each in inserted if isinstance(each, Instruction) and each.block)
        function.journal = redone = list[Edit]()
        Patch(inverses[::-1]).apply()
        function.journal = outer
        patch.edits, patch.added = redone[::-1], [each for each in standing if not each.block]


@contextmanager
def undone(function: Function) -> Iterator[None]:
    """The edits made inside are taken back at the end, for good."""
    outer, inverses = function.journal, list[Edit]()
    function.journal = inverses
    try:
        yield
    finally:
        function.journal = None
        Patch(inverses[::-1]).apply()
        function.journal = outer


@contextmanager
def applied(function: Function, patch: Patch) -> Iterator[None]:
    """Look at the function as `patch` leaves it."""
    with undone(function):
        patch.apply()
        yield


@contextmanager
def discarded(scratch: Function) -> Iterator[None]:
    """At the end, the values from outside lose their users in `scratch`. That is far quicker than undoing each edit."""
    try:
        yield
    finally:
        for it in scratch.instructions():
            for operand in it.operands:
                if isinstance(operand, Local):
                    operand.users.pop(it, None)
