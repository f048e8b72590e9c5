"""The `sign-flips` pass: cheaper ways to negate some lanes. It runs last, since other folds see less of its forms."""

from typing import NamedTuple

from lanewise.combine.candidates import as_operation
from lanewise.cost.targets.selection import named_features
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.types import FloatType
from lanewise.ir.values import ConstInt, Poison, Value, const_int, const_vector, lanes_of
from lanewise.session import Session

_PSIGN = {128: ("ssse3", "llvm.x86.ssse3.psign.{}.128"), 256: ("avx2", "llvm.x86.avx2.psign.{}")}
_SUFFIXES = {8: "b", 16: "w", 32: "d"}
_LEAST_MASKS = 3


class _Flip(NamedTuple):
    result: Instruction
    source: Value
    mask: tuple[int, ...]  # of a shuffle of the source and its negation


def run(session: Session) -> None:
    if session.target.architecture != "x86" or not session.target.vector_bits:
        return
    vectors = [each for each in session.function.instructions() if each.type.count > 1 and each.users]
    for it in vectors:
        if it.op == "mul":
            _transfer_signs(session, it)
    flips: dict[tuple[Value, Block], list[_Flip]] = {}
    for it in vectors:
        if it.op == "bitcast" and (flip := _flip(it)):
            flips.setdefault((flip.source, it.parent), []).append(flip)
    for (source, _), shared in flips.items():
        if not isinstance(source, Instruction) or source.block:  # it may have been a flip itself
            _share_negation(session, shared)


def _transfer_signs(session: Session, product: Instruction) -> None:
    """mul a, <1, -1, ...>  ->  psign a, <1, -1, ...>, which takes one cycle in place of five or ten"""
    type, factors = product.type, lanes_of(product.operands[1]) or ()
    if type.bits not in _PSIGN or type.scalar.bits not in _SUFFIXES or not factors:
        return
    signs = [each.signed if isinstance(each, ConstInt) else 1 if isinstance(each, Poison) else 2 for each in factors]
    feature, name = _PSIGN[type.bits]
    if {1, -1} <= set(signs) <= {1, 0, -1} and feature in named_features(session.function, session.options):
        build, constant = Builder(product), const_vector([const_int(type.scalar, each) for each in signs])
        call = build.call(name.format(_SUFFIXES[type.scalar.bits]), type, product.operands[0], constant)
        session.commit(Rewrite.replacing("product-by-signs", product, call, build.made))


def _flip(it: Instruction) -> _Flip | None:
    """Reads `it` as bitcast (xor (bitcast (shuffle source)), sign bits). The inner two may come in either order."""
    xor = as_operation(it.operands[0], "xor")
    if not xor or not xor.has_one_use or xor.type.count != it.type.count or not isinstance(it.type.scalar, FloatType):
        return None
    bits = [each.value if isinstance(each, ConstInt) else -1 for each in lanes_of(xor.operands[1]) or ()]
    if set(bits) != {0, 1 << it.type.scalar.bits - 1}:
        return None
    source, order = xor.operands[0], list(range(it.type.count))
    for _ in range(2):
        step = as_operation(source, "bitcast", "shufflevector")
        if not step or step.operands[0].type.count != len(order):
            break
        if step.indices and not all(0 <= step.indices[lane] < len(order) for lane in order):
            break
        source, order = step.operands[0], [step.indices[lane] for lane in order] if step.indices else order
    mask = tuple(lane + len(order) * bool(flip) for lane, flip in zip(order, bits))
    return _Flip(it, source, mask) if source.type is it.type else None


def _share_negation(session: Session, flips: list[_Flip]) -> None:
    """Several sign masks on one vector, as in a quaternion product  ->  shuffles of it and its negation

    Outside a loop each mask is a load. Wider vectors, and AVX-512, would load the shuffles' indices instead.
    """
    target, first = session.target, flips[0].result
    if len(flips) < _LEAST_MASKS or first.type.bits != 128 or "sse4.1" not in target.features:
        return
    if "avx512vl" in target.features or session.analyses.loops.innermost.get(first.parent):
        return
    negation = None
    for it, source, mask in flips:
        build = Builder(it)
        negation = negation or build.operation("fneg", source)
        shuffled = build.shuffle(source, negation, mask)
        if not session.commit(Rewrite.replacing("negation-shared", it, shuffled, build.made)):
            return
