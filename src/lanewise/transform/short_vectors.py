"""Takes short vectors apart, such as the pairs of floats that calling conventions leave behind, where the
vectorizer can then make wider ones of their lanes."""

from collections.abc import Iterator, Sequence

from lanewise.candidates import Candidate
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import is_open
from lanewise.ir.layout import alignment_at
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.rewrite import Rewrite, Span
from lanewise.ir.types import VOID, Type, VectorType
from lanewise.ir.values import ConstInt, Value, lanes_of, poison
from lanewise.session import Session, Step
from lanewise.vector.elements import is_element

_MAX_LANES, _MAX_BITS, _LEAST_COUNT, _MOST_COUNT = 4, 128, 4, 375


def candidates(session: Session) -> Iterator[Candidate]:
    bits = min(session.target.vector_bits // 2, _MAX_BITS)
    for block in filter(is_open, session.function.blocks):
        short = [it for it in block if _splits(it, bits)]
        if short and (loop := session.analyses.loops.innermost.get(block)) and "isvectorized" in loop.hints():
            continue  # a loop vectorizer has chosen them
        if _LEAST_COUNT <= len(short) < _MOST_COUNT and sum(it.op in ("load", "store") for it in short) > 1:
            rewrite = _Splitter(session, set(short)).rewrite(block)
            yield Candidate(list(block), [Step(rewrite)].__iter__)


def _is_short(type: Type, bits: int) -> bool:
    return isinstance(type, VectorType) and type.count <= _MAX_LANES and type.bits <= bits and is_element(type.scalar)


def _splits(it: Instruction, bits: int) -> bool:
    if it.op in ("load", "store"):
        return _is_short(it.access_type, bits) and it.access_type.scalar.bits >= 8 and "nontemporal" not in it.metadata
    if it.op in ("extractelement", "insertelement"):
        source, lane = it.operands[0].type, it.operands[-1]
        return _is_short(source, bits) and isinstance(lane, ConstInt) and lane.value < source.count
    if (
        not _is_short(it.type, bits)
        or it.op not in OPERATIONS
        or not _is_short(it.operands[it.op == "select"].type, bits)
    ):
        return False
    return it.op == "shufflevector" or (
        OPERATIONS[it.op].lanewise and it.operands[it.op == "select"].type.count == it.type.count
    )


class _Splitter:
    def __init__(self, session: Session, short: set[Instruction]) -> None:
        self.layout, self.short, self.builder = session.layout, short, Builder()
        self.lanes: dict[Value, Sequence[Value]] = {}
        self.replacements: dict[Instruction, Value] = {}

    def rewrite(self, block: Block) -> Rewrite:
        old = [it for it in list(block)[:-1] if it.order >= block.start.order]
        for it in old:
            self.builder.locate(it)
            if it not in self.short:
                self.builder.made.append(it)
            elif it.op == "extractelement":
                self.replacements[it] = self._of(it.operands[0])[it.operands[1].value]  # type: ignore[attr-defined]
            else:
                self.lanes[it] = self._split(it)
                if it.type is not VOID and not self.short.issuperset(it.users):
                    whole: Value = poison(it.type)
                    for index, lane in enumerate(self.lanes[it]):
                        whole = self.builder.insert(whole, lane, index)
                    self.replacements[it] = whole
        return Rewrite("short-vectors", [Span(block.terminator, old, self.builder.made)], self.replacements)

    def _scalar(self, value: Value) -> Value:
        return self.replacements.get(value, value) if isinstance(value, Instruction) else value

    def _of(self, value: Value) -> Sequence[Value]:
        if value not in self.lanes:
            count = value.type.count
            self.lanes[value] = lanes_of(value) or [self.builder.extract(value, lane) for lane in range(count)]
        return self.lanes[value]

    def _split(self, it: Instruction) -> Sequence[Value]:
        builder = self.builder
        if it.op in ("load", "store"):
            element = it.access_type.scalar
            metadata = {kind: node for kind, node in it.metadata.items() if kind in ("tbaa", "alias.scope", "noalias")}
            offsets = range(0, it.access_type.bits // 8, element.bits // 8)
            places = [(builder.offset(it.pointer, each), alignment_at(it.align, each), metadata) for each in offsets]
            if it.op == "load":
                return [builder.load(element, *place) for place in places]
            return [builder.store(lane, *place) for lane, place in zip(self._of(it.operands[0]), places)]
        if it.op == "insertelement":
            lanes = list(self._of(it.operands[0]))
            lanes[it.operands[2].value] = self._scalar(it.operands[1])  # type: ignore[attr-defined]
            return lanes
        if it.op == "shufflevector":
            both = [*self._of(it.operands[0]), *self._of(it.operands[1]), poison(it.type.scalar)]
            return [both[index] for index in it.indices]
        columns = [
            self._of(each) if isinstance(each.type, VectorType) else [self._scalar(each)] * it.type.count
            for each in it.operands
        ]
        return [
            builder.add(Instruction(it.op, it.type.scalar, row, it.flags, predicate=it.predicate))
            for row in zip(*columns)
        ]
