"""The grammar of statements and of whole programs. A new shape of loop is one more rule."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from random import Random

from lanewise.fuzz.source.drawing import Draft, Rules, Scope
from lanewise.fuzz.source.expressions import ORDERS, condition, convert, element, leaf, literal, operand, small, value
from lanewise.fuzz.source.inputs import LAYOUTS
from lanewise.fuzz.source.model import (
    I32,
    I64,
    INTEGERS,
    Node,
    Program,
    Type,
    apply,
    assign,
    block,
    cast,
    constant,
    test,
)
from lanewise.fuzz.source.printing import VIEWS

STATEMENTS = Rules[Callable[[Scope], Node | None]]()
NESTS = Rules[Callable[[Scope], Node | None]]()  # the outermost loops
_MAX_NESTING = 4


def generate(seed: int, is_numba: bool, size: int) -> Program:
    """A program of at most `size` nodes."""
    random = Random(f"{seed} {is_numba}")
    while True:
        program = _program(f"program{seed}", Draft(random, is_numba))
        if sum(1 for _ in program.body.walk()) <= size:
            return program


def _program(name: str, draft: Draft) -> Program:
    scope = Scope(draft, depth=draft.random.choice((1, 2, 2, 3, 3) if draft.is_numba else (1, 1, 2, 2, 3)))
    _declare_arrays(scope)
    loops = [NESTS.draw(scope) for _ in range(1 + scope.chance(0.08))]
    starts = [assign(each, literal(scope, each.type)) for each in draft.results if scope.chance(0.3) and not each.args]
    body = block(*starts, *loops, *_keep_results(scope))
    variables = tuple((each.name, each.type) for each in draft.variables)
    program = Program(name, tuple(draft.arrays), variables, body, draft.index, draft.width)
    if not draft.is_numba:
        return program
    count_from = scope.pick(["", *_walked_plainly(program) * 3])
    return program._replace(count_from=count_from, options=scope.pick(("", "", "error_model='numpy'")))


def _declare_arrays(scope: Scope) -> None:
    draft = scope.draft
    apart, rows = scope.pick((0, 0, 0.5, 1, 1)), scope.pick((0, 0.6, 0.6, 1))
    length = "m" if scope.chance(0.8 if draft.is_numba else 0.2) else draft.width
    for group, prefix, counts in ((draft.inputs, "a", (1, 2, 2, 3)), (draft.outputs, "b", (1, 1, 2))):
        for _ in range(scope.pick(counts)):
            array = draft.array(
                prefix,
                scope.pick(draft.types),
                columns=length if scope.chance(rows + 0.2 * (prefix == "b")) else 0,
                apart=not draft.is_numba and scope.chance(apart),
                layout=scope.pick(list(LAYOUTS)) if draft.is_numba and scope.chance(0.15) else "dense",
                view=scope.pick(list(VIEWS)) if draft.is_numba and scope.chance(0.12) else "",
            )
            group.append(array)


def _keep_results(scope: Scope) -> list[Node]:
    draft, stores = scope.draft, []
    for type in dict.fromkeys(each.type for each in draft.results):
        array = draft.array("r", type, apart=True)
        for at, result in enumerate(each for each in draft.results if each.type == type):
            stores.append(assign(Node("load", (scope.number(at),), type, array.name), result))
    return stores


def _walked_plainly(program: Program) -> list[str]:
    """The arrays that need no more than `n` rows."""
    accesses = [each for each in program.body.walk() if each.op in ("load", "store")]
    longer = {each.name for each in accesses if not each.args[0].name.startswith("i")}
    return [each.name for each in program.parameters if each.name not in longer and not each.view]


@NESTS.add(80, share=1)
def any_rows(scope: Scope) -> Node:
    counter = scope.draft.variable("i", scope.draft.index)
    steps = body(scope.inside(row=counter))
    # A loop that is kept from the loop vectorizers leaves its unrolled rows to the other passes.
    is_scalar = any(each.op == "unrolled" for each in steps.args) and scope.chance(0.6)
    op = "scalar" if is_scalar else scope.pick(("up",) * 9 + ("down", "by-two", "until"))
    start = scope.number(0) if op == "until" else scope.number(0, 0, 0, 0, 1)
    return Node(op, (start, scope.scalar("n"), steps), name=counter.name)


def body(scope: Scope) -> Node:
    count = 1 if scope.chance(0.72 if scope.nesting < 2 else 0.88) else scope.pick((2, 2, 3))
    return block(*(STATEMENTS.draw(scope) for _ in range(count)))


def _combine(scope: Scope, old: Node) -> Node:
    """The next value of something that is carried from one iteration to the next."""
    type = old.type
    op = scope.pick(("+", "+", "+", "+", "-", "*", "min", "max", "chain", "chain", "+" if type.is_float else "^"))
    if op == "chain":
        return apply("+", apply("*", old, operand(scope.leaves(), type)), value(scope, type))
    return apply(op, old, value(scope.leaves() if op in ("min", "max") else scope, type))


def _result(scope: Scope, type: Type) -> Node:
    scope.draft.results.append(scope.draft.variable("t", type))
    return scope.draft.results[-1]


def _output(scope: Scope) -> Node:
    """Mostly a place of its own for each row."""
    array = scope.pick(scope.draft.inputs if scope.chance(0.08) else scope.draft.outputs)
    target = element(scope, array)
    is_shared = scope.row and scope.row not in target.args[0].walk()
    return (
        target._replace(args=(scope.row, *target.args[1:])) if scope.row and is_shared and scope.chance(0.9) else target
    )


def _keep(scope: Scope, variable: Node) -> Node:
    target = _output(scope)
    return assign(target, convert(scope, variable, target.type))


@STATEMENTS.add(6, share=0.8)
def store(scope: Scope) -> Node:
    target = _output(scope)
    return assign(target, _combine(scope, target) if scope.chance(0.15) else value(scope, target.type))


@STATEMENTS.add(24, share=0.35)
def conditional_store(scope: Scope) -> Node:
    return Node("if", (condition(scope), block(store(scope))))


@STATEMENTS.add(3)
def temporary(scope: Scope) -> Node:
    variable = scope.draft.variable("x", scope.pick(scope.draft.types))
    first = assign(variable, value(scope, variable.type))
    scope.values.append(variable)
    return block(first, STATEMENTS.draw(scope))


@STATEMENTS.add(5, share=0.9)
def update(scope: Scope) -> Node | None:
    if not scope.values:
        return None
    variable = scope.pick(scope.values)
    return assign(variable, _combine(scope, variable))


@STATEMENTS.add(5, share=0.4)
def reduction(scope: Scope) -> Node:
    """Whose running value is now and then read, as in a prefix sum."""
    type = scope.pick(scope.draft.types)
    total = _result(scope, type._replace(bits=max(type.bits, 32)) if scope.chance(0.7) else type)
    step = assign(total, _combine(scope, total))
    if scope.chance(0.15):
        scope.values.append(total)
    return step


@STATEMENTS.add(12, share=0.25)
def column_totals(scope: Scope) -> Node | None:
    if not scope.column:
        return None
    total = _column_total(scope)
    return assign(total, _combine(scope, total))


def _column_total(scope: Scope) -> Node:
    draft = scope.draft
    assert scope.column
    array = draft.array("v", scope.pick(draft.types), local=draft.width + 2)
    draft.results += [Node("load", (scope.number(at),), array.type, array.name) for at in range(draft.width)]
    return Node("load", (scope.column,), array.type, array.name)


@STATEMENTS.add(2, share=0.25)
def best_so_far(scope: Scope) -> Node | None:
    """An extreme or a last match, and where it was."""
    if not scope.counters:
        return None
    best, place = _result(scope, scope.pick(scope.draft.types)), _result(scope, scope.draft.index)
    candidate = leaf(scope, best.type)
    is_better = test(scope.pick(ORDERS), candidate, best) if scope.chance(0.6) else condition(scope)
    return Node("if", (is_better, block(assign(best, candidate), assign(place, scope.pick(scope.counters)))))


@STATEMENTS.add(2, share=0.2)
def delayed(scope: Scope) -> Node:
    """A value is used in the iteration after its own."""
    previous = _result(scope, scope.pick(scope.draft.types))
    use = STATEMENTS.draw(replace(scope, values=[*scope.values, previous]))
    return block(use, assign(previous, value(scope, previous.type)))


@STATEMENTS.add(24, share=0.33)
def recurrence(scope: Scope) -> Node | None:
    """An element is made of one that an earlier iteration stored."""
    if not scope.row:
        return None
    earlier = _output(scope)
    if scope.column and (tables := [each for each in scope.draft.outputs if each.columns]):
        earlier = Node("load", (scope.row, scope.column), tables[0].type, tables[0].name)
    later = apply("exact+", earlier.args[0], scope.number(1) if scope.chance(0.8) else scope.number(2, 4, 8))
    return assign(earlier._replace(args=(later, *earlier.args[1:])), _combine(scope, earlier))


@STATEMENTS.add(2, share=0.15)
def append(scope: Scope) -> Node:
    cursor, target = _result(scope, scope.draft.index), _output(scope)
    put = assign(target._replace(args=(cursor, *target.args[1:])), value(scope, target.type))
    steps = block(put, assign(cursor, apply("exact+", cursor, scope.number(1))))
    return Node("if", (condition(scope), steps)) if scope.chance(0.7) else steps


@STATEMENTS.add(7)
def branch(scope: Scope) -> Node | None:
    if scope.nesting >= _MAX_NESTING:
        return None
    arms = [body(scope.inside()) for _ in range(1 + scope.chance(0.4))]
    return Node("if" if len(arms) == 1 else "if-else", (condition(scope), *arms))


@STATEMENTS.add(2, share=0.3)
def leave(scope: Scope) -> Node | None:
    if not scope.counters:
        return None
    op = scope.pick(("break", "break", "continue", "return", "raise"))
    jump = Node(op, (cast(scope.pick(scope.counters), I64),) if op == "return" else ())
    return block(*scope.draft.random.sample([Node("if", (condition(scope), block(jump))), store(scope)], 2))


@NESTS.add(4, share=1)
@STATEMENTS.add(90, share=0.6)
def columns(scope: Scope) -> Node | None:
    """A short loop along a row, which compilers unroll where they know its length."""
    if scope.column or scope.nesting >= _MAX_NESTING:
        return None
    draft = scope.draft
    counter = draft.variable("k", draft.index)
    is_fixed = not all(each.columns in (0, "m") for each in draft.arrays) or scope.chance(
        0.4 if draft.is_numba else 0.8
    )
    op, end = ("unrolled", scope.number(draft.width)) if is_fixed else ("up", scope.scalar("m"))
    return Node(op, (scope.number(0), end, body(scope.inside(column=counter))), name=counter.name)


@STATEMENTS.add(90, share=0.3)
def taps(scope: Scope) -> Node | None:
    """A value is gathered along a row, as in a dot product or a filter."""
    if scope.column:
        return None
    draft, type = scope.draft, scope.pick(scope.draft.types)
    type, counter = type._replace(bits=max(type.bits, 32)), draft.variable("k", draft.index)
    is_running = scope.chance(0.5)
    total = _result(scope, type) if is_running else draft.variable("x", type)
    inside = scope.inside(column=counter)
    sample = leaf(inside, type)
    if scope.row and scope.chance(0.5):  # a window slides along a signal
        signal = draft.array("a", scope.pick(draft.types), apart=not draft.is_numba and scope.chance(0.7))
        sample = convert(scope, Node("load", (apply("exact+", scope.row, counter),), signal.type, signal.name), type)
    term = apply(scope.pick("***+-"), sample, value(inside.below(), type))
    steps = block(assign(total, apply("+", total, term)))
    loop = Node("unrolled", (scope.number(0), scope.number(draft.width), steps), name=counter.name)
    return loop if is_running else block(assign(total, literal(scope, total.type)), loop, _keep(scope, total))


@STATEMENTS.add(90, share=0.35)
def inner_loop(scope: Scope) -> Node | None:
    """It works on a value, for a count that may differ from row to row, or until an exit somewhere in it."""
    if scope.inner or scope.column or scope.nesting >= _MAX_NESTING - 1:
        return None
    draft = scope.draft
    variable, counter = draft.variable("x", scope.pick(draft.types)), draft.variable("j", draft.index)
    first = assign(variable, operand(scope.leaves(), variable.type))
    inside = scope.inside(inner=counter, values=[*scope.values, variable])
    op = scope.pick(("up", "up", "up", "up", "down", "by-two", "until", "until", "forever", "forever"))
    start = scope.pick([scope.number(0), scope.number(0), scope.row or small(scope)])
    length = scope.pick([scope.scalar("m"), scope.scalar("p"), scope.scalar("p"), small(scope)])
    end = apply("exact+", start, length) if start.op != "constant" and scope.chance(0.4) else length
    steps = _work_on(inside, variable)
    if op in ("until", "forever") or scope.chance(0.25):
        steps = _with_exit(inside, steps)
    scope.values.append(variable)
    return block(first, Node(op, (start, end, steps), name=counter.name), _keep(scope, variable))


def _work_on(scope: Scope, variable: Node) -> Node:
    if scope.nesting < _MAX_NESTING and scope.chance(0.4):
        arms = [_work_on(scope.inside(), variable), *[block()] * scope.chance(0.5)]
        return block(Node("if" if len(arms) == 1 else "if-else", (condition(scope), *arms)))
    return block(assign(variable, _combine(scope, variable)), *[body(scope) for _ in range(scope.chance(0.2))])


def _with_exit(scope: Scope, steps: Node) -> Node:
    """`steps` with a conditional `break`, perhaps in an arm of one of its branches."""
    at = scope.pick(range(len(steps.args) + 1))
    if steps.args and (fork := steps.args[0]).op.startswith("if") and scope.chance(0.7):
        inner = fork._replace(args=(*fork.args[:-1], _with_exit(scope, fork.args[-1])))
        return block(inner, *steps.args[1:])
    return block(*steps.args[:at], Node("if", (condition(scope), block(Node("break")))), *steps.args[at:])


@STATEMENTS.add(40, share=0.2)
def scratch(scope: Scope) -> Node | None:
    """A small array is filled for each row, and read in another order."""
    if scope.column or scope.nesting >= _MAX_NESTING - 1:
        return None
    draft = scope.draft
    array = draft.array("v", scope.pick(draft.types), local=draft.width)
    counter, variable = draft.variable("k", draft.index), draft.variable("x", array.type)
    inside, last = scope.inside(column=counter), scope.number(draft.width - 1)

    def at(index: Node) -> Node:
        return Node("load", (index,), array.type, array.name)

    def along(*steps: Node) -> Node:
        return Node("unrolled", (scope.number(0), scope.number(draft.width), block(*steps)), name=counter.name)

    orders = (counter, apply("exact-", last, counter), apply("min", small(inside), last))
    fill = along(assign(at(scope.pick((counter, *orders))), value(inside, array.type)))
    read = along(assign(variable, _combine(inside, at(scope.pick(orders)))), _keep(inside, variable))
    return block(Node(scope.pick(("clear", "renew")), name=array.name), fill, read)


def _table(scope: Scope, type: Type, prefix: str) -> Node:
    """The current element of a new array with a row for each iteration."""
    draft = scope.draft
    assert scope.row and scope.column
    array = draft.array(prefix, type, columns=draft.width, apart=not draft.is_numba and scope.chance(0.8))
    return Node("load", (scope.row, scope.column), type, array.name)


def _short_rows(scope: Scope, step: Callable[[Scope], Node]) -> Node:
    """A loop over unrolled rows. It is mostly kept from the loop vectorizers, so that the other passes get them."""
    draft = scope.draft
    row, column = draft.variable("i", draft.index), draft.variable("k", draft.index)
    steps = step(scope.inside(row=row).inside(column=column, depth=min(scope.depth, 1)))
    along = Node("unrolled", (scope.number(0), scope.number(draft.width), block(steps)), name=column.name)
    op = "scalar" if scope.chance(0.8) else "up"
    return Node(op, (scope.number(0), scope.scalar("n"), block(along)), name=row.name)


def _term(scope: Scope, sample: Node) -> Node:
    type = sample.type
    other = _table(scope, type, "a") if scope.chance(0.6) else operand(scope, type)
    return apply(scope.pick("**+-"), sample, other)


@NESTS.add(8, share=1)
def channel_filter(scope: Scope) -> Node:
    """Each row is made of the row before it."""

    def step(inside: Scope) -> Node:
        earlier = _table(inside, inside.pick(inside.draft.types), "b")
        later = earlier._replace(args=(apply("exact+", earlier.args[0], inside.number(1)), earlier.args[1]))
        return assign(later, _term(inside, earlier) if inside.chance(0.7) else _combine(inside, earlier))

    return _short_rows(scope, step)


@NESTS.add(5, share=1)
def table_total(scope: Scope) -> Node:
    """One integer gathers all rows."""

    def step(inside: Scope) -> Node:
        narrow = inside.pick(INTEGERS)
        total = _result(inside, narrow._replace(bits=max(narrow.bits, 32)))
        sample, other = (cast(_table(inside, narrow, "a"), total.type) for _ in range(2))
        distance = apply("abs", apply("-", cast(sample, I32), cast(other, I32)))
        term = inside.pick((cast(distance, total.type), apply("*", sample, other), _term(inside, sample)))
        return assign(total, apply(inside.pick("+++^|"), total, term))

    return _short_rows(scope, step)


@NESTS.add(12, share=1)
def branching_columns(scope: Scope) -> Node:
    """Each element of a row branches on its own data."""

    def step(inside: Scope) -> Node:
        type = inside.pick(inside.draft.types)
        type = type._replace(bits=max(type.bits, 32)) if inside.chance(0.8) else type
        sample, target = _table(inside, type, "a"), _table(inside, type, "b")
        is_taken = test(inside.pick(ORDERS), sample, constant(type, inside.pick((1, 2, 5))))
        arms = [block(assign(target, _term(inside, sample))) for _ in range(1 + inside.chance(0.5))]
        return Node("if" if len(arms) == 1 else "if-else", (is_taken, *arms))

    return _short_rows(scope, step)


@NESTS.add(5, share=1)
def totals_by_column(scope: Scope) -> Node:
    """The loop has a result for each column."""

    def step(inside: Scope) -> Node:
        total = _column_total(inside)
        return assign(total, apply(inside.pick("++-*"), total, _term(inside, _table(inside, total.type, "a"))))

    return _short_rows(scope, step)


@NESTS.add(7, share=1)
def sliding_rows(scope: Scope) -> Node:
    """Each row is made of a window that moves along a signal, so compilers carry its elements in registers."""

    def step(inside: Scope) -> Node:
        draft = inside.draft
        assert inside.row and inside.column
        signal = draft.array("a", inside.pick(draft.types), apart=not draft.is_numba and inside.chance(0.9))
        sample = Node("load", (apply("exact+", inside.row, inside.column),), signal.type, signal.name)
        return assign(_table(inside, signal.type, "b"), _term(inside, sample))

    return _short_rows(scope, step)
