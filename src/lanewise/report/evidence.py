"""Which places of the source have vectors in a function's final code."""

import re

from lanewise.report.positions import DebugInfo
from lanewise.report.records import Position

_VECTOR_WORK = re.compile(
    r"^  (?:store <|(?:tail )?call void @llvm\.masked"
    r"|\S+ = (?:f?(?:add|sub|mul|div|neg|cmp)|icmp|and|or|xor|shl|[al]shr|select|.*call .*@llvm\.)\b)"
    r".*?(?:<|(?<=<))(?:vscale x )?(\d+) x .*!dbg (!\d+)",
    re.M,
)


def vector_work(text: str) -> list[tuple[int, str]]:
    """The lanes and the location of each instruction that computes or stores a vector."""
    return [(int(lanes), node) for lanes, node in _VECTOR_WORK.findall(text)]


def lanes_by_place(text: str, info: DebugInfo) -> dict[tuple[Position, ...], int]:
    """The widest vector for each `DebugInfo.places`, which are the same in every copy of a module."""
    found: dict[tuple[Position, ...], int] = {}
    for lanes, node in vector_work(text):
        found[info.places(node)] = max(lanes, found.get(info.places(node), 0))
    return found
