"""Reads places in the source out of a module's debug metadata."""

import os
import re
from collections.abc import Callable, Iterator

from lanewise.report.records import Position, Report


def unescaped(text: str) -> str:
    r"""The text of one of LLVM's quoted strings or names.

    >>> unescaped(r'"caf\C3\A9\\.c"')
    'café\\.c'
    """
    raw = text.removeprefix('"').removesuffix('"').encode(errors="surrogateescape")
    raw = re.sub(rb"\\([0-9A-Fa-f]{2})|\\\\", lambda found: bytes.fromhex((found[1] or b"5C").decode()), raw)
    return os.fsdecode(raw)


class DebugInfo:
    def __init__(self, metadata: Callable[[str], str]) -> None:
        self._metadata = metadata
        self._fields: dict[str, dict[str, str]] = {}
        self._paths: dict[str, str] = {}
        self._positions: dict[str, Position | None] = {}

    def field(self, node: str, name: str) -> str:
        if node not in self._fields:
            self._fields[node] = dict(re.findall(r'(\w+): ("[^"]*"|[^,)]*)', self._metadata(node)))
        value = self._fields[node].get(name, "")
        return unescaped(value) if value.startswith('"') else value

    def frames(self, node: str) -> Iterator[str]:
        """A location, and then each call through which its code was inlined."""
        while node:
            yield node
            node = self.field(node, "inlinedAt")

    def position(self, node: str) -> Position | None:
        """Of a location or a subprogram. Code from another file is shown at the call that inlined it."""
        if node not in self._positions:
            frames = [self._own_position(each) for each in self.frames(node)]
            self._positions[node] = next((each for each in frames if each.line and each.file == frames[-1].file), None)
        return self._positions[node]

    def subprograms(self, node: str) -> Iterator[Position | None]:
        """Where the function of each of a location's frames starts."""
        for scope in self.frames(node):
            while scope and "DISubprogram(" not in self._metadata(scope):
                scope = self.field(scope, "scope")
            yield self.position(scope)

    def _own_position(self, node: str) -> Position:
        file = self.field(node, "file") or self.field(self.field(node, "scope"), "file")
        if file not in self._paths:
            name, folder = self.field(file, "filename"), self.field(file, "directory")
            self._paths[file] = name if os.path.realpath(folder) == os.path.realpath("") else os.path.join(folder, name)
        return Position(self._paths[file], int(self.field(node, "line") or 0), int(self.field(node, "column") or 0))


def locate_remarks(report: Report, metadata: Callable[[str], str]) -> None:
    info = DebugInfo(metadata)
    for remark in report.remarks:
        for node in (*remark.locations, *remark.culprits, *(node for pack in remark.packs for node in pack.locations)):
            if position := info.position(node):
                report.positions[node] = position
