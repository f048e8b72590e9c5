"""Loops along one row, each with all that one kind of vector loop needs: searches, filters, scans and the like."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from lanewise.fuzz.source.drawing import Rules, Scope
from lanewise.fuzz.source.expressions import ORDERS, convert, literal, operand, value
from lanewise.fuzz.source.model import (
    I16,
    I32,
    I64,
    INTEGERS,
    U8,
    U16,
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
from lanewise.fuzz.source.statements import new_result

WALKS = Rules[Callable[[Scope], Node | None]]()


def walk(scope: Scope) -> Node:
    row = scope.draft.variable("i", scope.draft.index)
    steps = WALKS.draw(scope.inside(row=row, depth=min(scope.depth, 1)))
    if steps.op == "scalar":  # it has brought a loop of its own
        return steps._replace(op="up", name=row.name)
    can_leave = any(each.op in ("break", "return") for each in steps.walk())
    op = scope.pick(("up",) * 5 + ("down", "until") + ("forever",) * 2 * can_leave)
    return Node(op, (scope.number(0), scope.scalar("n"), block(steps)), name=row.name)


def _element(scope: Scope, prefix: str, type: Type | None = None, at: Node | None = None) -> Node:
    """Of a new array."""
    draft, type = scope.draft, type or scope.pick(scope.draft.types)
    assert scope.row
    array = draft.array(prefix, type, apart=not draft.is_numba and scope.chance(0.5))
    return Node("load", (at or scope.row,), type, array.name)


def _moved(scope: Scope, element: Node, offset: int, stride: int = 1) -> Node:
    index = apply("exact*", element.args[0], scope.number(stride)) if stride != 1 else element.args[0]
    return element._replace(args=(apply("exact+", index, scope.number(offset)) if offset else index,))


def _is_rare(scope: Scope, sample: Node) -> Node:
    return test(scope.pick(("<", "<=", "==")), sample, constant(sample.type, scope.pick((0, 1, 2))))


def _mixed(scope: Scope, sample: Node) -> Node:
    return apply(scope.pick("+-*"), sample, operand(scope.leaves(), sample.type))


@WALKS.add(4, share=1)
def search(scope: Scope) -> Node:
    """In one array or two, perhaps unrolled by hand, with a store before or after the exit."""
    assert scope.row
    sample, place, copies = _element(scope, "a"), new_result(scope, scope.draft.index), scope.pick((1, 1, 1, 2, 4))
    other = _element(scope, "a", sample.type) if scope.chance(0.3) else None
    leave = scope.pick((block(assign(place, scope.row), Node("break")), block(Node("return", (cast(scope.row, I64),)))))
    found = _is_rare(scope, sample) if not other else test(scope.pick(("==", "!=", "<")), sample, other)
    tests = (
        found._replace(args=tuple(_moved(scope, it, at, copies) if it.args else it for it in found.args))
        for at in range(copies)
    )
    steps = [Node("if", (each, leave)) for each in tests]
    if scope.chance(0.4):
        work = assign(new_result(scope, I32), cast(sample, I32)) if sample.type == U8 else None
        steps.insert(scope.pick((0, copies)), work or assign(_element(scope, "b", sample.type), _mixed(scope, sample)))
    return block(*steps)


@WALKS.add(3, share=1)
def second_bound(scope: Scope) -> Node:
    """Another exit that counts, or a bound that a store might change."""
    assert scope.row
    sample, index = _element(scope, "a"), scope.draft.index
    store = assign(_element(scope, "b", sample.type), _mixed(scope, sample))
    if scope.chance(0.4):
        bound = _element(scope, "a", sample.type if not sample.type.is_float else I32, scope.number(0))
        return Node(
            "scalar", (scope.number(0), cast(apply("&", bound, constant(bound.type, 127)), index), block(store))
        )
    most = apply("exact*", scope.scalar(scope.pick("pm")), scope.number(3, 7))
    ends = test(scope.pick((">=", ">", "==")), apply("exact*", scope.row, scope.number(1, 2, 3)), most)
    return block(*scope.draft.random.sample([store, Node("if", (ends, block(Node("break"))))], 2))


@WALKS.add(4, share=1)
def selection(scope: Scope) -> Node:
    assert scope.row
    sample = _element(scope, "a")
    best, place = new_result(scope, sample.type), new_result(scope, scope.draft.index)
    is_better = test(scope.pick(ORDERS), sample, best) if scope.chance(0.75) else _is_rare(scope, sample)
    taken = block(assign(best, sample), *[assign(place, scope.row)] * scope.chance(0.7))
    step = Node("if", (is_better, taken)) if scope.chance(0.8) else Node("if-else", (is_better, block(), taken))
    guard = _element(scope, "a")
    return Node("if", (test(">", guard, constant(guard.type, 3)), block(step))) if scope.chance(0.3) else step


@WALKS.add(4, share=1)
def chain(scope: Scope) -> Node:
    """A running total, a value with a period, or a generator of numbers."""
    total = new_result(scope, scope.pick(INTEGERS))
    term, number = _element(scope, "a", total.type), literal(scope, total.type)
    following = scope.pick(
        (
            *(apply(op, total, term) for op in ("+", "+", "-", "^", "|", "min", "max")),
            *(apply("^", total, number), apply("-", number, total), apply("+", apply("*", total, number), number)),
            apply("&", apply("+", total, constant(total.type, 1)), constant(total.type, 3)),
        )
    )
    use = assign(_element(scope, "b", total.type), apply("^", _mixed(scope, _mixed(scope, total)), term))
    return block(*scope.draft.random.sample([assign(total, following), use], 2))


@WALKS.add(3, share=1)
def packing(scope: Scope) -> Node:
    sample, cursor = _element(scope, "a"), new_result(scope, scope.draft.index)
    target = sample._replace(args=(cursor,)) if scope.chance(0.3) else _element(scope, "b", sample.type, cursor)
    keep = block(assign(target, _mixed(scope, sample)), assign(cursor, apply("exact+", cursor, scope.number(1))))
    return Node("if", (test(scope.pick(ORDERS), sample, constant(sample.type, 5)), keep))


@WALKS.add(5, share=1)
def like_statements(scope: Scope) -> Node:
    """Unrolled by hand, or one for each channel; now and then in wider integers, of which the low bits are kept."""
    type, copies = scope.pick((*scope.draft.types, U8, U8, U16)), scope.pick((2, 2, 3, 4, 5, 8))
    wide = scope.pick((type, I32, U32)) if not type.is_float else type
    first, target, reads, step = (
        _element(scope, "a", type),
        _element(scope, "b", type),
        scope.pick((1, 1, 2)),
        scope.pick("+-*"),
    )
    shared, number = _element(scope, "a", type), literal(scope, wide)

    def statement(at: int) -> Node:
        samples = [cast(_moved(scope, first, at * reads + each, copies * reads), wide) for each in range(reads)]
        total = apply("+", apply(step, samples[0], samples[1] if samples[1:] else cast(shared, wide)), number)
        return assign(
            _moved(scope, target, at, copies),
            cast(total if wide == type else apply(">>", total, constant(wide, 3)), type),
        )

    return block(*map(statement, range(copies)))


@WALKS.add(4, share=1)
def both_arms(scope: Scope) -> Node:
    """They store at one place, or at two that LLVM makes one store of; or they load from two."""
    sample = _element(scope, "a")
    is_taken, target = test(scope.pick(ORDERS), sample, constant(sample.type, 5)), _element(scope, "b", sample.type)
    ones, others = (_element(scope, "a", sample.type) for _ in range(2))
    if scope.chance(0.3):
        return assign(target, apply("select", is_taken, ones, others))
    second = scope.pick((target, _element(scope, "b", sample.type)))
    arms = (
        block(assign(target, _mixed(scope, ones)), assign(others, sample)),
        block(assign(second, value(scope, sample.type))),
    )
    return Node("if-else", (is_taken, *arms))


@WALKS.add(4, share=1)
def neighbours(scope: Scope) -> Node:
    """One array is read and written at several distances, or at one fixed element."""
    place = _element(scope, "b")
    reads = [_moved(scope, place, scope.pick((0, 1, 1, 2, 4, 9))) for _ in range(2)]
    reads[1] = place._replace(args=(scope.scalar("p"),)) if scope.chance(0.3) else reads[1]
    steps = assign(_moved(scope, place, scope.pick((0, 0, 1, 4))), _mixed(scope, reads[0]))
    return block(*scope.draft.random.sample([steps, assign(_element(scope, "b", place.type), apply("+", *reads))], 2))


@WALKS.add(4, share=1)
def tables(scope: Scope) -> Node:
    """A small one of constants is looked up, or gives the order of the elements; or any array is."""
    assert scope.row
    draft, size = scope.draft, scope.pick((8, 16, 16, 32))
    type, order = scope.pick((U8, U8, U16, I32)), draft.random.sample(range(size), size)
    table, sample = (
        draft.array("v", type, local=size, entries=tuple(order)),
        _element(scope, "a", scope.pick((U8, I32))),
    )
    if scope.chance(0.35):
        at = cast(Node("load", (scope.row,), type, table.name), draft.index)
        target, source = _element(scope, "b", None, at), _element(scope, "a", None, scope.pick((at, scope.row)))
        steps = assign(target, convert(scope, _mixed(scope, source), target.type))
        return Node(
            "scalar",
            (scope.number(0), scope.number(size), block(Node("if", (_is_rare(scope, sample), block(steps))), steps)),
        )
    index = cast(apply("&", sample, constant(sample.type, size - 1)), draft.index)
    entry = Node("load", (index,), type, table.name) if scope.chance(0.6) else _element(scope, "a", type, sample)
    return assign(_element(scope, "b", type), _mixed(scope, _mixed(scope, entry)))


@WALKS.add(3, share=1)
def one_of(scope: Scope) -> Node:
    """Tests of which LLVM makes a switch."""
    assert scope.row
    sample = _element(scope, "a", scope.pick((U8, U8, U16, I32)))
    tests = [test("==", sample, constant(sample.type, each)) for each in scope.draft.random.sample(range(100), 5)]
    first, second = (reduce(partial(test, "or"), each) for each in (tests[:3], tests[3:]))
    store = assign(_element(scope, "b", sample.type), _mixed(scope, sample))
    leave = block(assign(new_result(scope, scope.draft.index), scope.row), Node("break"))
    otherwise = block(Node("if", (second, block(store)))) if scope.chance(0.5) else block()
    return Node("if-else", (first, scope.pick((leave, block(Node("continue")))), otherwise))


@WALKS.add(2, share=1)
def both_ends(scope: Scope) -> Node:
    assert scope.row
    low, far = _element(scope, "b"), scope.draft.variable("k", scope.draft.index)
    high, kept = low._replace(args=(far,)), scope.draft.variable("t", low.type)
    meet = Node("if", (test(scope.pick((">=", ">")), scope.row, far), block(Node("break"))))
    start = assign(far, apply("exact-", scope.scalar("n"), apply("exact*", scope.row, scope.number(1, 1, 2))))
    return block(start, meet, assign(kept, low), assign(low, _mixed(scope, high)), assign(high, kept))


@WALKS.add(3, share=1)
def parameters(scope: Scope) -> Node:
    """Bytes meet a weight, an offset and a threshold, which are small in some calls only."""
    sample, other = (cast(_element(scope, "a", U8), I32) for _ in range(2))
    weight, offset, most = (
        apply("*", cast(scope.scalar(scope.pick("pmn")), I32), constant(I32, scope.pick((1, 3, -37, 700))))
        for _ in range(3)
    )
    mixed = apply(scope.pick("+-"), apply(">>", apply("*", sample, weight), constant(I32, 6)), offset)
    result = apply("select", test(scope.pick(ORDERS), apply("-", sample, other), most), mixed, other)
    return assign(_element(scope, "b", U8), cast(apply("min", apply("max", result, constant(I32, 0)), most), U8))


@WALKS.add(4, share=1)
def totals_in_memory(scope: Scope) -> Node:
    """One element gathers the others, in all iterations or in some; perhaps beside a second, or a store."""
    sample = _element(scope, "a")

    def gathering() -> Node:
        place = _element(scope, "b", sample.type, scope.pick((scope.number(0, 1), scope.scalar("p"))))
        op = scope.pick(("+", "+", "-", "*") if sample.type.is_float else ("+", "+", "-", "^", "min", "max"))
        step = assign(place, apply(op, place, scope.pick((_mixed(scope, sample), constant(sample.type, 1)))))
        return Node("if", (test(">", sample, constant(sample.type, 4)), block(step))) if scope.chance(0.5) else step

    store = assign(_element(scope, "b", sample.type), _mixed(scope, sample))
    return block(*scope.draft.random.sample([gathering(), gathering(), store], scope.pick((2, 2, 3))))


@WALKS.add(4, share=1)
def weighted_samples(scope: Scope) -> Node:
    """A filter over 16-bit numbers, which are small in some calls only."""
    type, stride = scope.pick((U16, U16, I16)), scope.pick((1, 1, 2))
    sample, other = _element(scope, "a", type), _element(scope, "a", type)

    def term(at: int) -> Node:
        weight = constant(I32, scope.pick((1, 2, 3, 3, 5, -3) if type == U16 else (1, 3, -77, 9000)))
        second = cast(_moved(scope, other, at, stride), I32) if type == I16 and scope.chance(0.4) else weight
        return apply("*", cast(_moved(scope, sample, at, stride), I32), second)

    total = apply(">>", reduce(partial(apply, "+"), map(term, range(scope.pick((2, 3, 4))))), constant(I32, 3))
    return assign(_element(scope, "b", type), cast(apply("max", total, constant(I32, 0)), type))


@WALKS.add(4, share=1)
def clamped_records(scope: Scope) -> Node:
    """Each field is made of the same samples, which a store may have changed, and is clamped to its type or nearly."""
    type, fields = scope.pick((U8, U8, I16)), scope.pick((2, 3, 4, 6))
    first, second = (cast(_element(scope, "a", scope.pick((U8, I16))), I32) for _ in range(2))
    target, (low, high) = _element(scope, "b", type), (0, 255) if type == U8 else (-32768, 32767)

    def field(at: int) -> Node:
        total = apply("-", apply("*", first, constant(I32, scope.pick((1, 3, 70)))), second)
        clamped = apply("min", apply("max", total, constant(I32, low)), constant(I32, high - scope.chance(0.1)))
        return assign(_moved(scope, target, at, fields), cast(scope.pick((clamped,) * 7 + (first,)), type))

    return block(*map(field, range(fields)))


@WALKS.add(4, share=1)
def periodic_indices(scope: Scope) -> Node:
    """An index shifts or masks the count, as for subsampled colours, keys and bitmaps."""
    assert scope.row
    index = apply("exact+", scope.row, scope.number(1, 8, 64)) if scope.chance(0.2) else scope.row
    for _ in range(scope.pick((1, 1, 1, 2))):
        op = scope.pick((">>", ">>", "&", "&", "^", "|"))
        index = apply(op, index, scope.number(1, 2, 3, 5) if op == ">>" else scope.number(1, 3, 5, 7, 31))
    sample = _element(scope, "a")
    shared = _element(scope, scope.pick("aab"), sample.type, index)
    target = scope.pick((shared._replace(args=(scope.row,)), *[_element(scope, "b", sample.type)] * 5))
    return assign(target, apply(scope.pick("+-*"), sample, shared))


@WALKS.add(4, share=1)
def strip_of_samples(scope: Scope) -> Node:
    """Each iteration is a short row, some way from the next."""
    assert scope.row
    type, width, row = scope.pick((U8, U8, I16)), scope.pick((4, 4, 8)), scope.row

    def strip(prefix: str) -> Node:
        pitch = scope.scalar("m") if scope.chance(0.4) else scope.number(9, 12, 16)
        return _element(scope, prefix, type, apply("exact*", row, pitch))

    first, target, number = strip("a"), strip("b"), literal(scope, I32)
    second, op = scope.pick((first, target, strip("a"))), scope.pick("+-*")

    def statement(at: int) -> Node:
        mixed = apply(op, *(cast(_moved(scope, each, at), I32) for each in (first, second)))
        return assign(_moved(scope, target, at), cast(apply(">>", apply("^", mixed, number), constant(I32, 2)), type))

    return block(*map(statement, range(width)))


@WALKS.add(2, share=1)
def narrow_extreme(scope: Scope) -> Node:
    """The best of some 16-bit numbers, which are compared as the wider ones that they were cut from."""
    first, second = (cast(_element(scope, "a", I16), I32) for _ in range(2))
    candidate = cast(apply(">>", apply("*", first, second), constant(I32, scope.pick((16, 16, 16, 15, 17)))), I16)
    best = new_result(scope, I16)
    return Node("if", (test(scope.pick(ORDERS), candidate, best), block(assign(best, candidate))))
