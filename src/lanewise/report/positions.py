"""Reads places in the source out of a module's debug metadata."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache

from lanewise.report.names import readable, unescaped
from lanewise.report.records import Position, Report


class DebugInfo:
    def __init__(self, metadata: Callable[[str], str]) -> None:
        self._metadata = metadata
        self._fields: dict[str, dict[str, str]] = {}
        self._paths: dict[str, str] = {}
        self.places = cache(self._places)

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
        frames = self.places(node)
        return next((each for each in frames if each.line and each.file == frames[-1].file), None)

    def subprograms(self, node: str) -> Iterator[str]:
        """The function of each of a location's frames."""
        for scope in self.frames(node):
            while scope and "DISubprogram(" not in self._metadata(scope):
                scope = self.field(scope, "scope")
            yield scope

    def _places(self, node: str) -> tuple[Position, ...]:
        """Those of its frames."""
        return tuple(map(self._own_position, self.frames(node)))

    def _own_position(self, node: str) -> Position:
        file = self.field(node, "file") or self.field(self.field(node, "scope"), "file")
        if file not in self._paths:
            name, folder = self.field(file, "filename"), self.field(file, "directory")
            is_here = os.path.realpath(folder) == os.path.realpath("")
            self._paths[file] = name if is_here else shown_path(os.path.join(folder, name))
        return Position(self._paths[file], int(self.field(node, "line") or 0), int(self.field(node, "column") or 0))


def shown_path(path: str) -> str:
    """From the working folder, if it lies in that."""
    relative = os.path.relpath(path)
    return os.path.abspath(path) if relative.split(os.sep)[0] == os.pardir else relative


def locate_remarks(report: Report, metadata: Callable[[str], str]) -> None:
    info = DebugInfo(metadata)
    for remark in report.remarks:
        remark.message, remark.guards = readable(remark.message), tuple(map(readable, remark.guards))
        for node in (*remark.locations, *remark.culprits, *(node for pack in remark.packs for node in pack.locations)):
            if position := info.position(node):
                report.positions[node] = position
