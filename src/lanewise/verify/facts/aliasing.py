"""What the IR itself states of two accesses: by their objects, their alias scopes and their types."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from lanewise.ir.function import Function, Instruction
from lanewise.ir.values import Value
from lanewise.verify.facts.objects import Objects


class Origin(NamedTuple):
    """All that counts here of an access."""

    roots: frozenset[Value]
    tbaa: str
    scopes: str
    noalias: str


class Statements:
    def __init__(self, function: Function) -> None:
        self.objects, self.operands = Objects(function), function.module.metadata_operands

    def origin(self, access: Instruction, pointer: Value | None = None) -> Origin:
        tags = (access.metadata.get(kind, "") for kind in ("tbaa", "alias.scope", "noalias"))
        return Origin(self.objects.roots(pointer or access.pointer), *tags)

    def share_no_byte(self, first: Origin, second: Origin) -> bool:
        """If one of them writes."""
        objects = self.objects
        return (
            all(objects.are_distinct(*pair) for pair in product(first.roots, second.roots))
            or any(all(map(objects.is_constant, each.roots)) for each in (first, second))
            or self._avoids(first.noalias, second.scopes)
            or self._avoids(second.noalias, first.scopes)
        )

    def differ_in_type(self, first: Origin, second: Origin) -> bool:
        """By the LangRef's rule: neither tag can be reached from the other, though both reach one root."""
        tags = [self.operands(each.tbaa) for each in (first, second)]
        if not all(len(tag) > 2 and self._is_type(tag[0]) and self._is_type(tag[1]) for tag in tags):
            return False
        one, other = (list(self._climb(tag[0], int(tag[2][4:]))) for tag in tags)
        scalars = [[type for type, _ in self._climb(tag[1], 0)] for tag in tags]
        if one[-1][0] != other[-1][0] or one[0] in other or other[0] in one:
            return False
        # An access of a whole aggregate, or of a type that the other's is a kind of, covers all that is in it.
        return not any(
            (tag[0] == tag[1] and tag[1] in theirs) or (tag[1] == inner[0] and tag[1] not in theirs[:1])
            for tag, inner, theirs in zip(tags, tags[::-1], scalars[::-1])
        )

    def domains(self, scopes: str) -> set[str]:
        return {self._domain(scope) for scope in self.operands(scopes)}

    def _domain(self, scope: str) -> str:
        return "".join(self.operands(scope)[1:2])

    def _avoids(self, noalias: str, scopes: str) -> bool:
        """In some domain, all of `scopes` are among `noalias`."""
        avoided = self.operands(noalias)
        entered = {self._domain(scope) for scope in self.operands(scopes) if scope not in avoided}
        return bool(self.domains(scopes) - entered - {""})

    def _is_type(self, node: str) -> bool:
        """In the format that clang emits by default, a type starts with its name."""
        return "".join(self.operands(node)[:1]).startswith('!"')

    def _climb(self, type: str, offset: int) -> Iterator[tuple[str, int]]:
        """A type, the member at the offset, and so on through the scalar types to the root."""
        yield type, offset
        members = self.operands(type)[1:]
        fields = list(zip(members[::2], [int(each[4:]) for each in members[1::2]] or [0]))
        if fields:
            member, start = [fields[0], *(each for each in fields if each[1] <= offset)][-1]
            yield from self._climb(member, offset - start)
