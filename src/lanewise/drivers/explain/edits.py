"""The edits that advice makes to a C or C++ source, and their diff."""

import re
from collections.abc import Iterable, Mapping
from difflib import unified_diff
from itertools import pairwise
from typing import NamedTuple

from lanewise.report.records import Position

PRAGMA = "#pragma clang loop vectorize(assume_safety)"
_COMMENT = re.compile(rb"//.*|/\*(?s:.*?)\*/")


class Insertion(NamedTuple):
    file: str
    offset: int
    text: bytes
    for_trial: bytes = b""  # follows the text, so that the lines after it keep their numbers


def restrict(text: bytes, function: Position, own_name: str, parameter: str, keyword: str) -> Insertion | None:
    """It goes before the parameter's name, or inside its `[`."""
    lines = text.splitlines(keepends=True)
    start, line = sum(map(len, lines[: function.line - 1])), b"".join(lines[function.line - 1 : function.line])
    named = re.search(rb"\b%b\b" % re.escape(own_name.encode()), line)
    start += named.start() if named else max(line.find(b"("), 0)
    header = _COMMENT.sub(lambda found: b" " * len(found[0]), text[start : start + 4000]).partition(b"{")[0]
    found = re.search(rb"(?<![\w.\x80-\xff])(%b)\s*(?:[,)=]|(\[))" % re.escape(parameter.encode()), header)
    return found and Insertion(
        function.file, start + (found.end() if found[2] else found.start()), f"{keyword} ".encode()
    )


def pragma(text: bytes, loop: Position) -> Insertion | None:
    """None unless the loop starts a line, and is not part of a macro."""
    lines = text.splitlines(keepends=True)
    before, line = b"".join(lines[: loop.line - 1]), b"".join(lines[loop.line - 1 : loop.line])
    found = re.match(rb"(\s*)(?:for|while|do)\b", line)
    if not found or len(found[1]) != loop.column - 1 or before.rstrip().endswith(b"\\"):
        return None
    end = line[len(line.rstrip(b"\r\n")) :] or b"\n"
    return Insertion(loop.file, len(before), found[1] + PRAGMA.encode() + end, b"#line %d\n" % loop.line)


def edited(text: bytes, insertions: Iterable[Insertion], for_trial: bool) -> bytes:
    ordered = sorted(set(insertions))
    pieces = (text[start:end] for start, end in pairwise([0, *(each.offset for each in ordered), None]))
    return b"".join(a + b for a, b in zip(pieces, [*(it.text + it.for_trial * for_trial for it in ordered), b""]))


def diff(texts: Mapping[str, bytes], insertions: list[Insertion]) -> str:
    """For `patch -p0`."""
    lines: list[str] = []
    for file in dict.fromkeys(each.file for each in insertions):
        new = edited(texts[file], (each for each in insertions if each.file == file), for_trial=False)
        sides = ([it.decode(errors="surrogateescape") for it in each.splitlines(True)] for each in (texts[file], new))
        lines += unified_diff(next(sides), next(sides), file, file, n=1)
    return "".join(each if each.endswith("\n") else f"{each}\n\\ No newline at end of file\n" for each in lines)
