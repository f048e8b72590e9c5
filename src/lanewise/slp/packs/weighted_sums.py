"""Sums of running sums, as in a checksum, and Horner chains: with shared steps expanded, each term has a weight."""

from collections import Counter
from heapq import heappop, heappush

from lanewise.ir.function import Instruction
from lanewise.ir.operations import NO_FLAGS
from lanewise.ir.types import IntType
from lanewise.ir.values import Value, const_int
from lanewise.vector.elements import is_element
from lanewise.vector.sums import scaling
from lanewise.vector.trees import Tree

_LEAST_TERMS, _MAX_STEPS = 8, 256


def weighted_tree(root: Instruction, plain: Tree | None) -> Tree | None:
    """`root` as a sum through all linear steps, whoever else reads them. None if `plain` has most of those terms."""
    if root.op not in ("add", "sub") or not isinstance(root.type, IntType) or not is_element(root.type):
        return None
    if all(user.block is root.block and _operands(user) for user in root.users):
        return None
    weights: Counter[Value] = Counter({root: 1})
    pending, shared = [(-root.order, root)], 0
    for _ in range(_MAX_STEPS):
        if not pending:
            break
        _, step = heappop(pending)  # the latest first, so that its weight is complete
        weight = weights.pop(step)
        shared += step.op in ("add", "sub") and (not step.has_one_use or next(iter(step.users)).op in ("mul", "shl"))
        for operand, factor in _operands(step):
            if operand not in weights and isinstance(operand, Instruction) and operand.block is root.block:
                if _operands(operand):
                    heappush(pending, (-operand.order, operand))
            weights[operand] += weight * factor
    terms = {term: signed for term, weight in weights.items() if (signed := const_int(root.type, weight).signed)}
    count = sum(isinstance(term, Instruction) for term in terms)
    is_chain = 2 * shared >= count >= _LEAST_TERMS and not (plain and 2 * len(terms.keys() & plain.terms) > count)
    return Tree("add", root, terms, NO_FLAGS, False, True) if is_chain and not pending else None


def _operands(step: Instruction) -> list[tuple[Value, int]]:
    """Those of a linear step, each with its factor."""
    if step.op in ("add", "sub"):
        return [(step.operands[0], 1), (step.operands[1], -1 if step.op == "sub" else 1)]
    return [] if (factor := scaling(step)) is None else [(step.operands[0], factor)]
