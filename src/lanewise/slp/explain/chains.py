"""Finds the chains of float operations that would be reductions if their terms could be regrouped."""

from collections import Counter
from collections.abc import Iterator

from lanewise.ir.function import Instruction
from lanewise.ir.locations import locations
from lanewise.ir.types import FloatType
from lanewise.ir.values import Constant, Value
from lanewise.report.records import Remark
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.regions import Region
from lanewise.vector.trees import picks_by, tree_at

_KINDS = {"fadd": "sum", "fsub": "sum", "fmuladd": "sum", "fmul": "product", "minnum": "minimum", "maxnum": "maximum"}
_LEAST_TERMS = 4


def ordered_chains(context: SlpContext, region: Region) -> Iterator[Remark]:
    taken: set[Instruction] = set()
    for root in reversed(region.instructions):
        if root not in taken and (kind := _kind(root)):
            steps, terms = _chain(root, kind)
            taken.update(steps)
            is_carried = any(_carries(context, term, root) for term in terms)
            leaves = [term for term in terms if isinstance(term, Instruction)]
            alike = max(Counter(context.shapes.of(term).whole for term in leaves).values(), default=0)
            is_free = tree_at(root) or all("reassoc" in step.flags for step in steps)
            if (is_carried or alike >= _LEAST_TERMS) and not is_free:
                cost = sum(context.target.cost(it).weight for it in {*steps, *leaves})
                what = f"this {kind} " + (
                    "over the loop" if is_carried else f"of {sum(not isinstance(it, Constant) for it in terms)} terms"
                )
                rounds = kind in ("sum", "product")
                yield Remark(
                    f"{what} needs reassociation, which would change "
                    + ("its rounding" if rounds else "its result for NaNs or zeros of both signs"),
                    "reassociation" if rounds else "nan-order",
                    locations(steps),
                    cost_before=cost,
                    frequency=context.regions.frequency(region.block),
                )


def _kind(value: Value) -> str:
    if not isinstance(value, Instruction) or not isinstance(value.type, FloatType):
        return ""
    if value.op == "select":
        return {"l": "minimum", "g": "maximum"}.get((picks_by(value) or "  ")[1], "")
    return _KINDS.get(value.op, "")


def _chain(root: Instruction, kind: str) -> tuple[list[Instruction], list[Value]]:
    """Its steps and its terms. A fused step's term is stood for by its first factor."""
    steps, terms = [root], list[Value]()
    for step in steps:
        terms += step.operands[:1] if step.op == "fmuladd" else []
        for operand in step.operands[{"fmuladd": 2, "select": 1}.get(step.op, 0) :]:
            if isinstance(operand, Instruction) and operand.block is root.block and _kind(operand) == kind:
                if sum(operand.users.values()) == 1 + (step.op == "select"):
                    steps.append(operand)
                    continue
            terms.append(operand)
    return steps, terms


def _carries(context: SlpContext, term: Value, root: Instruction) -> bool:
    """Whether `term` is `root` from the iteration before, and nothing else in an innermost loop reads either."""
    loop = context.regions.loop(root.parent)
    if not loop or loop.children or not isinstance(term, Instruction) or term.op != "phi" or root not in term.operands:
        return False
    readers = [user for user in (*root.users, *term.users) if loop.defines(user) and user.op != "fcmp"]
    return term.block is loop.header and len(readers) == 2
