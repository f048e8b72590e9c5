"""The `sign-flips` pass: a cheaper way to negate some lanes. It runs last, since other folds see less of its form."""

from lanewise.cost.targets.selection import named_features
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.values import ConstInt, Poison, const_int, const_vector, lanes_of
from lanewise.session import Session
from lanewise.vector.shuffles import halves
from lanewise.vector.transposes import concatenate

_PSIGN = {128: ("ssse3", "llvm.x86.ssse3.psign.{}.128"), 256: ("avx2", "llvm.x86.avx2.psign.{}")}
_SUFFIXES = {8: "b", 16: "w", 32: "d"}


def run(session: Session) -> None:
    if session.target.architecture != "x86" or not session.target.vector_bits:
        return
    for it in session.function.instructions():
        if it.op == "mul" and it.type.count > 1 and it.users:
            _transfer_signs(session, it)


def _transfer_signs(session: Session, product: Instruction) -> None:
    """mul a, <1, -1, ...>  ->  psign a, <1, -1, ...>, which takes one cycle in place of five or ten"""
    type, factors = product.type, lanes_of(product.operands[1]) or ()
    bits = min(type.bits, session.target.vector_bits)  # of each register that the product takes
    if bits not in _PSIGN or type.bits not in (bits, 2 * bits) or type.scalar.bits not in _SUFFIXES or not factors:
        return
    signs = [each.signed if isinstance(each, ConstInt) else 1 if isinstance(each, Poison) else 2 for each in factors]
    feature, name = _PSIGN[bits]
    if {1, -1} <= set(signs) <= {1, 0, -1} and feature in named_features(session.function, session.options):
        build, name = Builder(product), name.format(_SUFFIXES[type.scalar.bits])
        operands = product.operands[0], const_vector([const_int(type.scalar, each) for each in signs])
        pairs = [operands] if bits == type.bits else zip(*(halves(build, each) for each in operands))
        flipped = concatenate(build, [build.call(name, part.type, part, by) for part, by in pairs])
        session.commit(Rewrite.replacing("product-by-signs", product, flipped, build.made))
