"""The `vector-combine` pass: local folds of vector code, each made only where the target says that it pays."""

from collections import Counter, deque
from collections.abc import Callable, Iterator

from lanewise.combine import casts, extracts, loads, reductions, scalarization, shuffles
from lanewise.combine.candidates import EPSILON, Context, Proposal
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import OPERATIONS, REDUCTIONS
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value
from lanewise.report.records import Remark
from lanewise.session import Session

Fold = Callable[[Instruction, Context], Iterator[Proposal]]

_LANEWISE = [op for op, each in OPERATIONS.items() if each.lanewise]
_TWO_OPERANDS = [op for op, each in OPERATIONS.items() if each.kind in ("binary", "compare")]

# Each fold, and the operations that it starts from. The greatest gain wins, and the earlier fold on a tie.
FOLDS: tuple[tuple[Fold, list[str]], ...] = (
    (loads.widen_load, ["insertelement", "shufflevector"]),
    (loads.narrow_load, ["load"]),
    (loads.scalarize_load, ["load"]),
    (loads.store_one_lane, ["store"]),
    (reductions.form_reduction, ["extractelement", *REDUCTIONS]),
    (reductions.merge_reductions, ["sub", *REDUCTIONS]),
    (reductions.ignore_lane_order, [*REDUCTIONS.values()]),
    (reductions.reduce_before_cast, [*REDUCTIONS.values()]),
    (extracts.forward_extract, ["extractelement"]),
    (extracts.reuse_lane, [op for op, each in OPERATIONS.items() if each.kind == "binary"]),
    (extracts.sink_extracts, _TWO_OPERANDS),
    (extracts.join_extracted_compares, ["and", "or", "xor"]),
    (extracts.vectorize_inserted, ["insertelement"]),
    (extracts.merge_inserted_operation, ["insertelement"]),
    (shuffles.rebuild_permutation, ["shufflevector", "insertelement"]),
    (shuffles.split_alternation, ["shufflevector"]),
    (shuffles.sink_shuffles, _LANEWISE),
    (casts.merge_bitcasts, ["bitcast"]),
    (casts.hoist_bitcast, ["bitcast"]),
    (casts.sink_casts, ["and", "or", "xor"]),
    (casts.shift_before_extending, ["lshr", "ashr"]),
    (casts.concatenate_masks, ["or"]),
    (scalarization.scalarize_inserted, _LANEWISE),
    (scalarization.scalarize_extracted, _LANEWISE),
)
_FOLDS_OF = {op: [fold for fold, ops in FOLDS if op in ops] for _, ops in FOLDS for op in ops}

# Ties and prices that depend on a neighbour could go round in a circle, so the visits are counted, and so are the
# folds that an instruction has come out of: one circle must not use up the visits of the whole function.
_VISITS_PER_INSTRUCTION, _MAX_GENERATION = 16, 12


def run(session: Session) -> None:
    function = session.function
    if not session.options.vector_combine or not session.target.vector_bits or "strictfp" in function.attributes:
        return
    if not any(_touches_vector(each) for block in function.blocks for each in block):
        return
    context = Context(session)
    reachable = set(context.dominators.order)  # elsewhere an instruction may use itself
    pending = deque(each for block in context.dominators.order for each in block if each.op in _FOLDS_OF)
    finished = {block for loop in session.analyses.loops if "isvectorized" in loop.hints() for block in loop.blocks}
    queued, generations = set(pending), Counter[Instruction]()
    for _ in range(_VISITS_PER_INSTRUCTION * len(pending)):
        if not pending:
            break
        root = pending.popleft()
        queued.remove(root)
        if root.block in reachable and (root.users or root.op == "store") and generations[root] < _MAX_GENERATION:
            touched = _fold(root, context, session, generations, finished)
            affected = [each for each in touched if each.op in _FOLDS_OF and each not in queued]
            pending.extendleft(reversed(dict.fromkeys(affected)))
            queued.update(affected)


def _touches_vector(instruction: Instruction) -> bool:
    return isinstance(instruction.type, VectorType) or instruction.op.startswith(("extractelement", "reduce."))


def _fold(
    root: Instruction, context: Context, session: Session, generations: Counter[Instruction], finished: set[Block]
) -> list[Instruction]:
    """Make the best fold at `root`, if one pays. Returns the instructions that are worth another look.

    The `finished` blocks are of vector loops, whose forms the back end knows. Being shorter is not enough there.
    """
    best: tuple[float, float, Proposal] | None = None
    for fold in _FOLDS_OF[root.op]:
        for candidate in fold(root, context):
            before, after, shorter = context.price(candidate)
            takes_tie = candidate.wins_ties or (shorter and not candidate.loses_ties and root.block not in finished)
            pays = before - after > (-EPSILON if takes_tie else EPSILON)
            if pays and (not best or before - after > best[0] - best[1] + EPSILON):
                best = before, after, candidate
    if not best:
        return []
    before, after, candidate = best
    users = [user for each in candidate.replacements for user in each.users]
    inputs = [operand for each in context.dying(candidate.replacements, candidate.kept) for operand in each.operands]
    locations = (root.metadata["dbg"],) if "dbg" in root.metadata else ()
    remark = Remark(candidate.kind.replace("-", " "), locations=locations, cost_before=before, cost_after=after)
    if not session.commit(candidate.rewrite(), remark):
        return []
    generations.update(dict.fromkeys(candidate.new, generations[root] + 1))
    return [each for each in (*_with_last_users(inputs), *candidate.new, *users) if each.block]


def _with_last_users(values: list[Value]) -> Iterator[Instruction]:
    """Each value that lost a user, and the users that may now have it to themselves."""
    for value in values:
        if isinstance(value, Instruction):
            yield value
            yield from value.users if len(value.users) <= 2 else ()
