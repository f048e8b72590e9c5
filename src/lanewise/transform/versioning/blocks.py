"""Where a possible overlap keeps a block scalar, test for it at run time, and vectorize a copy that runs if there
is none. The scalar order stays as the fallback."""

from itertools import combinations

from lanewise.analysis.aliasing import Aliasing, Place
from lanewise.analysis.evolution.checks import inputs_of
from lanewise.analysis.pointer_names import overlaps_ruled_out
from lanewise.ir.branches import add_phi, branch, jump, redirect
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.groups import GROUP, mark_groups
from lanewise.ir.locations import locations
from lanewise.ir.rewrite import Disjoint, Guard, Restructure
from lanewise.ir.values import Value
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.slp.graph.regions import COLD, Regions
from lanewise.slp.vectorizer import gain, vectorize
from lanewise.transform.forwarding.redundant_loads import remove_repeats
from lanewise.transform.versioning.checks import Tester, may_add_copies
from lanewise.transform.versioning.overlaps import Stretch, blocked_stretches

_LEAST_GAIN, _GAIN_EACH = 3.0, 0.05  # the price of the second copy: this, and this for each of its instructions
_WORK = 20_000  # trials in one function, times its blocks
_NO_COPIES = frozenset({"convergent", "noduplicate"})


def run(session: Session) -> None:
    function = session.function
    if not session.target.vector_bits or not may_add_copies(function):
        return
    trials, regions = max(_WORK // len(function.blocks), 2), None
    for block in [each for each in function.blocks if _is_candidate(each)]:
        regions = regions or Regions(function)
        if block not in regions.dominators.rank or len(regions.of_block(block)) != 1:
            continue
        stretches = list(blocked_stretches(regions.of_block(block)[0].dependences, regions.loops))
        for stretch in sorted(stretches, key=lambda each: -each.instructions[0].order):
            price = _price(session, stretch, regions or Regions(function))
            if trials and price is not None:
                trials -= 1
                if _try_version(session, stretch, price):
                    regions = None


def _is_candidate(block: Block) -> bool:
    return COLD not in block.terminator.metadata and sum(it.op == "store" for it in block) > 1


def _price(session: Session, stretch: Stretch, regions: Regions) -> tuple[float, float] | None:
    """What the tests and the copy cost, and how often they run. None if no plan could pay for that."""
    block = stretch.instructions[-1].block
    if block is None or COLD in block.terminator.metadata or any(it.block is not block for it in stretch.instructions):
        return None
    for it in stretch.instructions:
        if it.type.text == "token" or (it.call and _NO_COPIES.intersection(session.module.call_attributes(it))):
            return None
    if block is session.function.entry and _needs_entry(stretch.instructions[-1]):
        return None
    loop = regions.loop(block)
    varying = [
        each for each in stretch.checks if not loop or any(map(loop.defines, inputs_of(each, stretch.evolution)))
    ]
    price = sum(test.weight for test in varying) + _LEAST_GAIN + _GAIN_EACH * len(stretch.instructions)
    work = sum(session.target.cost(it).weight for it in stretch.instructions)
    lanes = max(map(len, stretch.runs))
    in_runs = sum(1 + min(regions.shapes.of(store.operands[0]).size * 4, work) for run in stretch.runs for store in run)
    return (price, regions.frequency(block)) if min(work, in_runs) * (1 - 1 / lanes) > price else None


def _needs_entry(last: Instruction) -> bool:
    """Whether what follows `last` means something else outside the entry block."""
    return any(it.op == "alloca" or it.callee == "llvm.localescape" for it in last.parent if it.order > last.order)


def _try_version(session: Session, stretch: Stretch, price: tuple[float, float]) -> bool:
    copies: list[Block] = []
    stores = [store for run in stretch.runs for store in run]
    count = len(stretch.checks)
    remark = Remark(
        f"added {count} run-time overlap test{'s' * (count > 1)}, with the scalar code as the fallback",
        locations=locations(stores),
    )
    pairs = [(stretch.groups[one], stretch.groups[other]) for one, other in stretch.pairs]
    ruled_out = overlaps_ruled_out(session.function, pairs)  # a plan may reach into the fallback, and erase accesses
    change = Restructure("overlap-test", lambda: copies.extend(_version(session, stretch)), lambda: _guard(copies[0]))
    first = len(session.committed)
    with session.trial() as trial:
        if session.commit(change, remark):
            fast, slow = copies
            saved = remove_repeats(session, fast) * price[1]
            slow.terminator.update(metadata={COLD: ""})
            if (vectorized := vectorize(session, [fast])) and (net := saved + vectorized - price[0] * price[1]) > 0:
                slow.terminator.update(metadata={})
                trial.keep = net > gain(session, [slow])
                slow.terminator.update(metadata={COLD: ""})
    for each in session.committed[first:]:
        each.guards, each.parameters = ruled_out
    return trial.keep


def _version(session: Session, stretch: Stretch) -> tuple[Block, Block]:
    """head: tests; fast: a copy whose accesses are marked apart; slow: the stretch itself; tail: the rest."""
    function, head = session.function, stretch.instructions[0].parent
    moved = [it for it in stretch.instructions if it not in stretch.early]
    rest = [it for it in head if it.order > stretch.instructions[-1].order]
    fast = function.add_block(head)
    tail = function.add_block(fast)
    slow = function.add_block()
    for successor in dict.fromkeys(head.successors):
        for phi in successor.phis:
            redirect(phi, head, tail)
    for block, instructions in (slow, moved), (tail, rest):
        for it in instructions:
            it.detach()
            block.insert(it)
    builder = Builder(stretch.runs[0][0])
    test = builder.add(branch(Tester(stretch.evolution, builder).passes(stretch.checks), fast, slow))
    test.metadata = {**test.metadata, "prof": session.module.intern_metadata('!{!"branch_weights", i32 2000, i32 1}')}
    for it in builder.made:
        head.insert(it)
    copies: dict[Value, Instruction] = {}
    for it in moved:
        copy = it.copy([copies.get(each, each) for each in it.operands])
        copy.records = tuple(each._replace(values=tuple(copies.get(x, x) for x in each.values)) for each in it.records)
        copies[it] = fast.insert(copy)
    mark_groups([[copies[it] for it in group if it in copies] for group in stretch.groups], stretch.pairs)
    for block in fast, slow:
        block.insert(Builder(moved[-1]).add(jump(tail)))
    for it in moved:
        if outside := [user for user in it.users if user.block is not slow]:
            replace_uses(it, add_phi(tail, [(copies[it], fast), (it, slow)]), outside)
    return fast, slow


def _guard(fast: Block) -> Guard:
    """What aliasing will conclude from the marks."""
    aliasing, places = Aliasing(fast.function), dict[Place, list[Instruction]]()
    for it in fast:
        if GROUP in it.metadata:
            places.setdefault(aliasing.place(it), []).append(it)
    pairs = [pair for pair in combinations(places, 2) if aliasing.places_apart(*pair) == "guard"]
    return Guard(fast, [Disjoint(tuple(places[one]), tuple(places[other]), "guard") for one, other in pairs])
