"""Builds the cheapest vector that holds given lanes of other vectors.

A lane can be taken from where it is, from what a shuffle or an insert took it from, or be computed anew in its final
place by the operation that made it. The search tries each, depth first, so shuffles merge, move through operations and
cancel across a whole tree by the same rule.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lanewise.combine.candidates import (
    EPSILON,
    Context,
    as_extract,
    as_lanewise,
    as_operation,
    lane_index,
    same_operation,
    size,
)
from lanewise.ir import types
from lanewise.ir.builder import common_flags
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import Type, VectorType
from lanewise.ir.values import Constant, Poison, Value, const_vector, lanes_of, poison
from lanewise.vector.shuffles import assemble, is_identity

# A lane of a vector, or a scalar constant with lane 0. None is a lane that may hold anything.
Lane = tuple[Value, int] | None
Lanes = tuple[Lane, ...]

_MAX_STEPS, _MAX_DEPTH, _MAX_SOURCES = 96, 24, 4
_OWN_STEPS = 3  # each search brings these to the function's spare steps, which a deep one draws on


def lane_of(vector: Value, index: int) -> Lane:
    if index < 0:
        return None
    if not vector.op and (constants := lanes_of(vector)):
        return None if isinstance(constants[index], Poison) else (constants[index], 0)
    return vector, index


def origin(lane: Lane) -> Lane:
    """Where one shuffle, or one chain of inserts, took `lane` from; `lane` itself if that is not known."""
    if lane is None:
        return None
    vector, index = lane
    if vector.op == "shufflevector" and isinstance(vector, Instruction):
        picked, count = vector.indices[index], vector.operands[0].type.count
        return lane_of(vector.operands[picked >= count], picked % count) if picked >= 0 else None
    if vector.op != "insertelement":
        return lane
    for _ in range(vector.type.count):
        insert = as_operation(vector, "insertelement")
        if not insert or (written := lane_index(insert)) is None:
            break
        scalar = insert.operands[1]
        if extracted := as_extract(scalar):
            source = lane_of(*extracted)
        elif isinstance(scalar, Constant):
            source = None if isinstance(scalar, Poison) else (scalar, 0)
        else:
            break
        if written == index:
            return source
        vector = insert.operands[0]
    return lane if vector is lane[0] else lane_of(vector, index)


def sources_of(lanes: Sequence[Lane]) -> list[Value]:
    """The vectors that `lanes` come from."""
    return [each for each in {lane[0]: None for lane in lanes if lane} if isinstance(each.type, VectorType)]


class Permuter:
    """Makes vectors to stand before `root`, on the understanding that `root` goes."""

    def __init__(self, root: Instruction, context: Context) -> None:
        self.build, self._context = context.builder(root), context
        self._root = root
        context.spare_steps += _OWN_STEPS
        self._max_steps = max(min(context.spare_steps, _MAX_STEPS), _OWN_STEPS)
        self._dying = set(context.dying([root], limit=4 * self._max_steps))
        self._best: dict[tuple[Type, Lanes], Value | None] = {}
        self._needs: dict[Value, dict[Instruction, float]] = {}
        self._steps = 0

    def gather(self, lanes: Lanes, element: Type, depth: int = 0) -> Value | None:
        """The cheapest vector of `lanes` that was found."""
        if (element, lanes) not in self._best:
            self._steps += 1
            self._context.spare_steps -= 1
            best, least = None, (float("inf"), (0, 0))
            for option in self._options(lanes, element, depth):
                if option is not None:
                    needs = self._needed(option)
                    if (price := (round(sum(needs.values()) / EPSILON), size(needs))) < least:
                        best, least = option, price
            self._best[element, lanes] = best
        return self._best[element, lanes]

    def _options(self, lanes: Lanes, element: Type, depth: int) -> Iterator[Value | None]:
        sources = sources_of(lanes)
        if self._root not in sources:
            yield self.join(lanes, element)
        if not sources or self._steps > self._max_steps or depth > _MAX_DEPTH:
            return
        origins = tuple(map(origin, lanes))
        if origins != lanes:
            yield self.gather(origins, element, depth + 1)
            for source in sources if len(sources) == 2 else ():
                mixed = tuple(far if near and near[0] is source else near for near, far in zip(lanes, origins))
                yield self.join(mixed, element)
        elif all(lane is None or lane[0] in self._dying for lane in lanes):
            yield self._recompute(lanes, element, sources, depth + 1)
            yield self._recast(lanes, element, sources, depth + 1)

    def _recompute(self, lanes: Lanes, element: Type, sources: list[Value], depth: int) -> Value | None:
        """shuffle (op a, b), (op c, d)  ->  op (shuffle a, c), (shuffle b, d)"""
        operations = [each for each in map(as_lanewise, sources) if each]
        if len(operations) < len(sources) or not all(same_operation(operations[0], each) for each in operations):
            return None
        model = operations[0]
        if not OPERATIONS[model.op].speculatable and None in lanes:  # a free lane might divide by zero
            return None
        inputs: dict[Value, list[Value]] = {each: _aligned_operands(each, model) for each in operations}
        operands = []
        for position, first in enumerate(model.operands):
            if isinstance(first.type, VectorType):
                wanted = tuple(lane and lane_of(inputs[lane[0]][position], lane[1]) for lane in lanes)
                operand = self.gather(wanted, first.type.scalar, depth)
            else:
                operand = first if all(each[position] is first for each in inputs.values()) else None
            if operand is None:
                return None
            operands.append(operand)
        return self.build.like(model, operands, types.vector(element, len(lanes)), common_flags(operations))

    def _recast(self, lanes: Lanes, element: Type, sources: list[Value], depth: int) -> Value | None:
        """shuffle (bitcast a), (bitcast b)  ->  bitcast (shuffle a, b), where the lanes differ in width"""
        inputs = {each: cast.operands[0] for each in sources if (cast := as_operation(each, "bitcast"))}
        if len(inputs) < len(sources) or not all(isinstance(each.type, VectorType) for each in inputs.values()):
            return None
        inner = inputs[sources[0]].type.scalar
        if inner.bits == element.bits or any(each.type.scalar is not inner for each in inputs.values()):
            return None
        rescaled = rescale(lanes, element.bits, inner.bits)
        if rescaled is None:
            return None
        whole = self.gather(tuple(lane and lane_of(inputs[lane[0]], lane[1]) for lane in rescaled), inner, depth)
        return whole and self.build.cast("bitcast", whole, types.vector(element, len(lanes)))

    def join(self, lanes: Lanes, element: Type) -> Value | None:
        """`lanes` by shuffles alone."""
        sources = sources_of(lanes)
        if len(sources) > _MAX_SOURCES:
            return None
        constants = {at: lane[0] for at, lane in enumerate(lanes) if lane and lane[0] not in sources}
        if constants or not sources:
            # Constants stand in their final places where that fits, which makes the shuffle a blend.
            count = sources[0].type.count if len(sources) == 1 else len(lanes)
            distinct = list(dict.fromkeys(constants.values()))
            count = count if len(distinct) <= count else len(lanes)
            places = {at: at if count == len(lanes) else distinct.index(each) for at, each in constants.items()}
            filled: list[Constant] = [poison(element)] * count
            for at, each in constants.items():
                assert isinstance(each, Constant)
                filled[places[at]] = each
            if not sources:
                return const_vector(filled)
            sources.append(const_vector(filled))
            lanes = tuple((sources[-1], places[at]) if at in places else lane for at, lane in enumerate(lanes))
        return assemble(self._shuffle, lanes)

    def _shuffle(self, first: Value, second: Value | None, mask: Sequence[int]) -> Value:
        """A free lane may keep what it holds."""
        return first if is_identity(mask, first.type.count) else self.build.shuffle(first, second, mask)

    def _needed(self, value: Value) -> dict[Instruction, float]:
        """The instructions that would be there only for `value`, with their weights."""
        if not isinstance(value, Instruction) or (value.block and value not in self._dying):
            return {}
        if value not in self._needs:
            needs = {value: self._context.weight(value)}
            for operand in value.operands:
                needs.update(self._needed(operand))
            self._needs[value] = needs
        return self._needs[value]


def _aligned_operands(operation: Instruction, model: Instruction) -> list[Value]:
    """The operands of `operation`, exchanged if that lines one up with the same operand of `model`."""
    mine, theirs = operation.operands, model.operands
    symmetric = operation.predicate in ("eq", "ne", "oeq", "one", "ueq", "une", "ord", "uno")
    if not (symmetric or OPERATIONS[operation.op].commutative) or mine[0] is theirs[0] or mine[1] is theirs[1]:
        return mine
    return [mine[1], mine[0], *mine[2:]] if mine[0] is theirs[1] or mine[1] is theirs[0] else mine


def rescale(lanes: Lanes, bits: int, new_bits: int) -> Lanes | None:
    """The same bits, as lanes of another width; None if `lanes` split one of those."""
    if bits % new_bits == 0:
        ratio = bits // new_bits
        return tuple(lane and (lane[0], lane[1] * ratio + part) for lane in lanes for part in range(ratio))
    ratio = new_bits // bits
    if new_bits % bits or len(lanes) % ratio:
        return None
    wide: list[Lane] = []
    for start in range(0, len(lanes), ratio):
        firsts = {(lane[0], lane[1] - part) for part, lane in enumerate(lanes[start : start + ratio]) if lane}
        if len(firsts) > 1 or any(index % ratio for _, index in firsts):
            return None
        wide.append(next(((source, index // ratio) for source, index in firsts), None))
    return tuple(wide)
