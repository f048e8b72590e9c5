"""Brings lanes from any number of vectors into one, by a tree of shuffles that others can share."""

from collections.abc import Sequence

from lanewise.ir.function import Block
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Node

Pick = tuple[Node, int] | None  # a vector and a lane of it


def assemble(graph: Graph, picks: Sequence[Pick], block: Block, far_first: bool = False) -> Node:
    """`far_first` joins source i with source i + n/2 first, which suits halves that come straight from memory."""
    picks = list(picks)
    while True:
        sources = list({pick[0]: None for pick in picks if pick})
        if len(sources) <= 2:
            return _join(graph, picks, sources, block)
        half = len(sources) // 2
        pairs = zip(sources[:half], sources[half:]) if far_first else zip(sources[::2], sources[1::2])
        far_first = False
        for first, second in pairs:
            picks = _merge(graph, picks, first, second, block)


def _join(graph: Graph, picks: Sequence[Pick], sources: list[Node], block: Block) -> Node:
    """One shuffle of at most two `sources`; picks from other vectors become poison."""
    width = max(source.type.count for source in sources)
    if len(sources) == 2 and width > len(picks):
        # Lanes in the low part of a wide source need no wide shuffle.
        width = max(len(picks), 1 << max(pick[1] for pick in picks if pick and pick[0] in sources).bit_length())
        width = min(width, max(source.type.count for source in sources))
    first, *second = (_with_width(graph, source, width, block) for source in sources)
    mask = [sources.index(pick[0]) * width + pick[1] if pick and pick[0] in sources else -1 for pick in picks]
    return graph.shuffle(first, second[0] if second else None, mask, block)


def _with_width(graph: Graph, source: Node, width: int, block: Block) -> Node:
    return graph.shuffle(source, None, [lane if lane < source.type.count else -1 for lane in range(width)], block)


def _merge(graph: Graph, picks: list[Pick], first: Node, second: Node, block: Block) -> list[Pick]:
    """Replace the picks from two sources by picks from one shuffle of them."""
    mask = _shareable(picks, first, second)
    if mask is None:
        merged = _join(graph, picks, [first, second], block)
        return [(merged, index) if pick and pick[0] in (first, second) else pick for index, pick in enumerate(picks)]
    merged, width = graph.shuffle(first, second, mask, block), first.type.count
    moved = {((first, second)[lane // width], lane % width): (merged, index) for index, lane in enumerate(mask)}
    return [moved.get(pick, pick) if pick else None for pick in picks]


def _shareable(picks: list[Pick], first: Node, second: Node) -> list[int] | None:
    """A concatenation, an interleave or a de-interleave that keeps the lanes wanted here.

    The other lanes that it keeps are those that the neighbouring columns of a transpose want.
    """
    width = first.type.count
    if first.type is not second.type:
        return None
    if 2 * width <= len(picks):
        return list(range(2 * width))
    wanted = sorted({pick[1] for pick in picks if pick and pick[0] in (first, second)})
    run = len(wanted)
    if run & run - 1 == 0 and wanted[0] % run == 0 and wanted[-1] - wanted[0] == run - 1 and 2 * run <= width:
        chunk = min(width, max(2 * run, 128 // first.type.scalar.bits))
        half = chunk // 2 * (wanted[0] % chunk >= chunk // 2)
        starts = (base + half + offset for base in range(0, width, chunk) for offset in range(0, chunk // 2, run))
        return [source + start + lane for start in starts for source in (0, width) for lane in range(run)]
    if len({lane % 2 for lane in wanted}) == 1:
        return list(range(wanted[0] % 2, 2 * width, 2))
    return None
