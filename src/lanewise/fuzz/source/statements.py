"""The grammar of statements. A new shape of loop or branch is one more rule."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from lanewise.fuzz.source.drawing import Rules, Scope
from lanewise.fuzz.source.expressions import ORDERS, condition, convert, element, leaf, literal, operand, small, value
from lanewise.fuzz.source.model import (
    I64,
    Node,
    Type,
    apply,
    assign,
    block,
    cast,
    test,
)

STATEMENTS = Rules[Callable[[Scope], Node | None]]()
_MAX_NESTING = 4


def body(scope: Scope) -> Node:
    count = 1 if scope.chance(0.72 if scope.nesting < 2 else 0.88) else scope.pick((2, 2, 3))
    return block(*(STATEMENTS.draw(scope) for _ in range(count)))


def next_value(scope: Scope, old: Node) -> Node:
    """The next value of something that is carried from one iteration to the next."""
    type = old.type
    op = scope.pick(("+", "+", "+", "+", "-", "*", "min", "max", "chain", "chain", "+" if type.is_float else "^"))
    if op == "chain":
        return apply("+", apply("*", old, operand(scope.leaves(), type)), value(scope, type))
    return apply(op, old, value(scope.leaves() if op in ("min", "max") else scope, type))


def new_result(scope: Scope, type: Type) -> Node:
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
    return assign(target, next_value(scope, target) if scope.chance(0.15) else value(scope, target.type))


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
    return assign(variable, next_value(scope, variable))


@STATEMENTS.add(5, share=0.4)
def reduction(scope: Scope) -> Node:
    """Whose running value is now and then read, as in a prefix sum."""
    type = scope.pick(scope.draft.types)
    total = new_result(scope, type._replace(bits=max(type.bits, 32)) if scope.chance(0.7) else type)
    step = assign(total, next_value(scope, total))
    if scope.chance(0.15):
        scope.values.append(total)
    return step


@STATEMENTS.add(12, share=0.25)
def column_totals(scope: Scope) -> Node | None:
    if not scope.column:
        return None
    total = new_column_total(scope)
    return assign(total, next_value(scope, total))


def new_column_total(scope: Scope) -> Node:
    draft = scope.draft
    assert scope.column
    array = draft.array("v", scope.pick(draft.types), local=draft.width + 2)
    draft.results += [Node("load", (scope.number(at),), array.type, array.name) for at in range(draft.width)]
    return Node("load", (scope.column,), array.type, array.name)


@STATEMENTS.add(2, share=0.15)
def some_terms(scope: Scope) -> Node:
    """A total of the values that pass a test."""
    total = new_result(scope, scope.pick(scope.draft.types))
    term = leaf(scope, total.type)
    step = assign(total, apply(scope.pick("++-*"), total, term))
    return Node("if", (test(scope.pick(ORDERS), term, leaf(scope, total.type)), block(step)))


@STATEMENTS.add(2, share=0.25)
def best_so_far(scope: Scope) -> Node | None:
    """An extreme or a last match, and where it was."""
    if not scope.counters:
        return None
    best, place = new_result(scope, scope.pick(scope.draft.types)), new_result(scope, scope.draft.index)
    candidate = leaf(scope, best.type)
    is_better = test(scope.pick(ORDERS), candidate, best) if scope.chance(0.6) else condition(scope)
    return Node("if", (is_better, block(assign(best, candidate), assign(place, scope.pick(scope.counters)))))


@STATEMENTS.add(2, share=0.2)
def delayed(scope: Scope) -> Node:
    """A value is used in the iteration after its own."""
    previous = new_result(scope, scope.pick(scope.draft.types))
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
    return assign(earlier._replace(args=(later, *earlier.args[1:])), next_value(scope, earlier))


@STATEMENTS.add(2, share=0.15)
def append(scope: Scope) -> Node:
    cursor, target = new_result(scope, scope.draft.index), _output(scope)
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
    total = new_result(scope, type) if is_running else draft.variable("x", type)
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
    return block(assign(variable, next_value(scope, variable)), *[body(scope) for _ in range(scope.chance(0.2))])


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
    read = along(assign(variable, next_value(inside, at(scope.pick(orders)))), _keep(inside, variable))
    return block(Node(scope.pick(("clear", "renew")), name=array.name), fill, read)
