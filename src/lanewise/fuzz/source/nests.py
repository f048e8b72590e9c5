"""The grammar of outermost loops. Most hold any statements; the others have all that one pass needs, which statements
drawn one by one would seldom meet."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.fuzz.source.drawing import Rules, Scope
from lanewise.fuzz.source.expressions import ORDERS, convert, literal, operand, value
from lanewise.fuzz.source.model import (
    F32,
    F64,
    I16,
    I32,
    I64,
    INTEGERS,
    U8,
    U32,
    Node,
    Type,
    apply,
    assign,
    block,
    cast,
    constant,
    test,
)
from lanewise.fuzz.source.statements import body, columns, new_column_total, new_result, next_value, scratch
from lanewise.fuzz.source.walks import walk

NESTS = Rules[Callable[[Scope], Node | None]]()
NESTS.add(4, share=1)(columns)
NESTS.add(120, share=1)(walk)


@NESTS.add(80, share=1)
def any_rows(scope: Scope) -> Node:
    counter = scope.draft.variable("i", scope.draft.index)
    steps = body(scope.inside(row=counter))
    # A loop that is kept from the loop vectorizers leaves its unrolled rows to the other passes.
    is_scalar = any(each.op == "unrolled" for each in steps.args) and scope.chance(0.6)
    op = "scalar" if is_scalar else scope.pick(("up",) * 9 + ("down", "by-two", "until"))
    start = scope.number(0) if op == "until" else scope.number(0, 0, 0, 0, 1)
    return Node(op, (start, scope.scalar("n"), steps), name=counter.name)


def _table(scope: Scope, type: Type, prefix: str, apart: float = 0.8) -> Node:
    """The current element of a new array with a row for each iteration."""
    draft = scope.draft
    assert scope.row and scope.column
    array = draft.array(prefix, type, columns=draft.width, apart=not draft.is_numba and scope.chance(apart))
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
        return assign(later, _term(inside, earlier) if inside.chance(0.7) else next_value(inside, earlier))

    return _short_rows(scope, step)


@NESTS.add(5, share=1)
def table_total(scope: Scope) -> Node:
    """One integer gathers all rows."""

    def step(inside: Scope) -> Node:
        narrow = inside.pick(INTEGERS)
        total = new_result(inside, narrow._replace(bits=max(narrow.bits, 32)))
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
        total = new_column_total(inside)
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


@NESTS.add(6, share=1)
def overlapping_rows(scope: Scope) -> Node | None:
    """Each store of a row may change what the next element is made of."""
    if scope.draft.is_numba:  # whose arrays are told apart once, on entry
        return None

    def step(inside: Scope) -> Node:
        type = inside.pick(inside.draft.types)
        return assign(_table(inside, type, "b", apart=0), _term(inside, _table(inside, type, "a", apart=0)))

    return _short_rows(scope, step)


@NESTS.add(60, share=1)
def rows_of_a_shape(scope: Scope) -> Node | None:
    """A row's length is known only behind Numba's guard, and it has more work than LLVM unrolls unasked."""
    draft = scope.draft
    if not draft.is_numba or draft.width < 12:
        return None
    row, column = draft.variable("i", draft.index), draft.variable("k", draft.index)
    inside, type = scope.inside(row=row).inside(column=column, depth=1), scope.pick(draft.types)
    first, second, target = (
        Node("load", (row, column), type, draft.array(prefix, type, columns="m").name) for prefix in "aab"
    )
    total = first
    for _ in range(scope.pick((3, 4, 5))):
        total = apply(scope.pick("+-"), apply("*", total, scope.pick((first, second))), value(inside, type))
    along = Node("up", (scope.number(0), scope.scalar("m"), block(assign(target, total))), name=column.name)
    return Node("up", (scope.number(0), scope.scalar("n"), block(along)), name=row.name)


@NESTS.add(12, share=1)
def scratch_rows(scope: Scope) -> Node | None:
    """Numba puts each row's small array on the heap."""
    if not scope.draft.is_numba:
        return None
    row = scope.draft.variable("i", scope.draft.index)
    steps = scratch(scope.inside(row=row))
    return steps and Node("up", (scope.number(0), scope.scalar("n"), block(steps)), name=row.name)


@NESTS.add(22, share=1)
def iterated_elements(scope: Scope) -> Node:
    """Each element is worked on by an inner loop that walks some lists, and that may end in any arm of its branches.

    The result often has another type of the same size, so that it can take the element's place.
    """
    draft, work = scope.draft, scope.pick((F32, F32, F64, U32))
    row, step = draft.variable("i", draft.index), draft.variable("j", draft.index)
    variable = draft.variable("x", work)

    def element(prefix: str, type: Type, at: Node, apart: float) -> Node:
        return Node(
            "load", (at,), type, draft.array(prefix, type, apart=not draft.is_numba and scope.chance(apart)).name
        )

    twins = scope.pick(((I32, F32), (I32, F32), (I64, F64), (work, work)))
    source, target = element("a", twins[0], row, 0.2), element("b", twins[1], row, 0.2)
    terms, control = element("a", work, step, 0.6), element("a", scope.pick((I32, U8)), step, 0.8)

    def branches(depth: int, exits: float) -> Node:
        if depth:
            subject = scope.pick((variable, terms, control, control))
            is_taken = test(scope.pick((*ORDERS, "!=")), subject, constant(subject.type, scope.pick((0, 1, 2, 5))))
            arms = [block(branches(depth - 1, exits)) for _ in range(1 + scope.chance(0.2 + 0.3 * depth))]
            return Node("if" if len(arms) == 1 else "if-else", (is_taken, *arms))
        scaled = apply("/" if work.is_float and scope.chance(0.6) else "*", variable, terms)
        return Node("break") if scope.chance(exits) else assign(variable, apply("+", scaled, literal(scope, work)))

    depth = scope.pick((0, 0, 1, 2, 2, 2))
    steps = block(branches(depth, 0.35 * bool(depth)), *[branches(0, 0)] * scope.chance(0.5))
    can_leave = any(each.op == "break" for each in steps.walk())
    op = scope.pick(("forever", "forever", "until", "up") if can_leave else ("up", "up", "until"))
    inner = Node(op, (scope.pick((scope.number(0),) * 3 + (row,)), scope.scalar("p"), steps), name=step.name)
    work_on = block(assign(variable, cast(source, work)), inner, assign(target, convert(scope, variable, target.type)))
    return Node("up", (scope.number(0), scope.scalar("n"), work_on), name=row.name)


def _grid(scope: Scope, short_by: int, step: Callable[[Callable[[str, Type], Node]], Node]) -> Node:
    """Two loops over arrays whose rows have a length that is given at run time. `step` can ask for new ones."""
    draft = scope.draft
    row, column = draft.variable("i", draft.index), draft.variable("k", draft.index)

    def element(prefix: str, type: Type) -> Node:
        array = draft.array(prefix, type, columns="m", apart=not draft.is_numba and scope.chance(0.5))
        return Node("load", (row, column), type, array.name)

    end = apply("exact-", scope.scalar("m"), scope.number(short_by)) if short_by else scope.scalar("m")
    along = Node("up", (scope.number(0), end, block(step(element))), name=column.name)
    return Node("up", (scope.number(0), scope.scalar("n"), block(along)), name=row.name)


def _beside(scope: Scope, element: Node, *offsets: int) -> Node:
    return element._replace(args=tuple(apply("exact+", at, scope.number(by)) for at, by in zip(element.args, offsets)))


@NESTS.add(12, share=1)
def wavefront(scope: Scope) -> Node:
    """Each element is made of the one before it, and of some in the rows around."""

    def step(element: Callable[[str, Type], Node]) -> Node:
        cell = element("b", type := scope.pick((F32, F64, F64, U32)))
        others = (_beside(scope, cell, scope.pick((0, 0, 0, 2)), scope.pick((0, 1, 1, 2))) for _ in range(2))
        total = apply(scope.pick(("+", "min")), apply("+", _beside(scope, cell, 1, 0), next(others)), next(others))
        term = element("a", type) if scope.chance(0.5) else literal(scope, type)
        scaled = apply("/", total, constant(type, 3)) if scope.chance(0.7) else apply("*", total, term)
        return assign(_beside(scope, cell, 1, 1), apply("+", scaled, term))

    return _grid(scope, 2, step)


@NESTS.add(10, share=1)
def block_of_samples(scope: Scope) -> Node:
    """Its rows are short, as in a codec."""

    def step(element: Callable[[str, Type], Node]) -> Node:
        source, target = element("a", type := scope.pick((U8, U8, I16))), element("b", type)
        second = scope.pick((target, _beside(scope, source, 0, 1), _beside(scope, source, 1, 0)))
        mixed = apply(">>", apply(scope.pick("+-*"), cast(source, I32), cast(second, I32)), constant(I32, 1))
        total = new_result(scope, I32)
        return assign(total, apply("+", total, mixed)) if scope.chance(0.3) else assign(target, cast(mixed, type))

    return _grid(scope, 0, step)
