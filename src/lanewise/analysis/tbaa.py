"""Type-based aliasing, from the `!tbaa` tags that the LangRef describes."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from lanewise.ir.module import Module

_ANSWERS: WeakKeyDictionary[Module, dict[tuple[str, str], bool]] = WeakKeyDictionary()  # a node never changes


class TypeAliasing:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._answers = _ANSWERS.setdefault(module, {})

    def apart(self, first: str, second: str) -> bool:
        """Whether accesses with these two tags never overlap."""
        if (first, second) not in self._answers:
            self._answers[first, second] = first != second and self._apart(first, second)
        return self._answers[first, second]

    def joined(self, tags: list[str]) -> str | None:
        """A tag that holds for an access of all that `tags` cover."""
        if len(set(tags)) == 1:
            return tags[0]
        read = [self._tag(tag) for tag in tags]
        accessed = {tag[1] if tag else "" for tag in read}
        if len(accessed) > 1 or "" in accessed:
            return None
        (type,) = accessed
        return self.module.intern_metadata(f"!{{{type}, {type}, i64 0}}")

    def _apart(self, first: str, second: str) -> bool:
        one, other = self._tag(first), self._tag(second)
        if one is None or other is None:
            return False
        ancestors = [type for type, _ in self._path(one[1], 0)]
        common = next((type for type, _ in self._path(other[1], 0) if type in ancestors), None)
        if common is None:  # two type systems
            return False
        for outer, inner in (one, other), (other, one):
            if outer[0] == outer[1] == common:
                return False
            for type, offset in self._path(outer[0], outer[2]):
                if type == inner[0]:
                    return offset != inner[2] and type != outer[1] and inner[0] != inner[1]
        return True

    def _tag(self, node: str) -> tuple[str, str, int] | None:
        """Base type, access type and offset. None for the sized format, whose types start with a parent."""
        operands = self.module.metadata_operands(node)
        if len(operands) < 3 or operands[0].startswith('!"'):
            return None
        access = self.module.metadata_operands(operands[1])
        return (operands[0], operands[1], int(operands[2][4:])) if access and access[0].startswith('!"') else None

    def _path(self, type: str, offset: int) -> Iterator[tuple[str, int]]:
        """From a type through the members at `offset`, then through the parents, to the root."""
        while True:
            yield type, offset
            _, *members = self.module.metadata_operands(type) or [""]
            if not members:
                return
            starts = [int(start[4:]) for start in members[1::2]] or [0]
            index = max((index for index, start in enumerate(starts) if start <= offset), default=0)
            type, offset = members[2 * index], offset - starts[index]
