"""Horizontal reductions: like terms are joined as vectors, and the extra values join the result afterwards."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.operations import identity
from lanewise.ir.types import I1, IntType, Type
from lanewise.ir.values import Constant, ConstFloat, Value, const_float, const_int
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Choice, Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.slp.packs.idioms import fused_reduction, partial_sums, weighted_terms
from lanewise.slp.packs.narrowing import WIDTHS, narrowest
from lanewise.vector.elements import packable, power_of_two
from lanewise.vector.masks import count_true
from lanewise.vector.reductions import chain, join_vectors, reduce_all, reduce_each, useful_start
from lanewise.vector.trees import Tree, tree_at

_UNSIGNED = {"smin": "umin", "smax": "umax"}


class Part(NamedTuple):
    """Terms that form one vector, and how often each counts."""

    terms: list[Value]
    factor: int
    weights: tuple[int, ...] = ()  # a further factor for each


def reduction(graph: Graph, policy: PolicyView, tree: Tree) -> Choice | None:
    """The tree's root, computed from vectors."""
    parts, extras = _parts(graph, policy, tree)
    if not parts:
        return None
    block, full = tree.root.parent, tree.root.type
    counted = [part for part in parts if tree.op == "add" and not part.weights and all(map(_tested, part.terms))]
    parts = [part for part in parts if part not in counted]
    op, element, signed = _working_form(graph, policy, tree, parts)
    vectors = [_vector(graph, policy, tree, op, part, element) for part in parts]
    masks = [_filled(graph, [_tested(each) for each in part.terms], const_int(I1, 0), tree) for part in counted]
    start = useful_start(tree.op, tree.flags, extras)
    extras = {term: factor for term, factor in extras.items() if term is not start}
    inputs = [*vectors, *masks]

    def reduce(builder: Builder, *values: Value) -> Value:
        values = tuple(builder.operation("freeze", each) for each in values) if tree.lazy else values
        totals = [(count_true(builder, mask, full), part.factor) for mask, part in zip(values[len(vectors) :], counted)]
        if vectors:
            scaled = [(value, part.factor) for value, part in zip(values, parts)]
            totals.append((builder.resize(reduce_all(builder, op, scaled, tree.flags, start), full, signed), 1))
        return chain(builder, tree.op, totals, tree.flags)

    cost = fused_reduction(graph, inputs) or graph.price(reduce, inputs)
    reduced = Node(full, block, graph.choice(cost, block, inputs, reduce, "reduce"))
    return _with_extras(graph, tree, reduced, extras)


def _with_extras(graph: Graph, tree: Tree, reduced: Node, extras: dict[Value, int]) -> Choice:
    """A phi joins last, so that a loop's accumulator waits for one step only."""
    extras = _with_one_constant(tree, extras)
    order, block = sorted(extras, key=lambda each: each.op == "phi"), tree.root.parent
    needs = [reduced, *(graph.scalars.of(each, block) for each in order)]

    def build(builder: Builder, total: Value, *values: Value) -> Value:
        values = tuple(builder.operation("freeze", each) for each in values) if tree.lazy else values
        return chain(builder, tree.op, [(total, 1), *zip(values, map(extras.__getitem__, order))], tree.flags)

    cost = graph.price(build, needs)
    return graph.choice(cost._replace(latency=cost.latency / max(len(order), 1)), block, needs, build, "reduction")


def _with_one_constant(tree: Tree, extras: dict[Value, int]) -> dict[Value, int]:
    """The back end adds up the constants of an integer sum, but not those of a float sum."""
    numbers = {each: factor for each, factor in extras.items() if isinstance(each, ConstFloat) and tree.op == "fadd"}
    total = sum(each.value * factor for each, factor in numbers.items())
    if len(numbers) < 2 or not 0 < abs(total) < 1 << 15 or const_float(tree.root.type, total).value != total:
        return extras
    return {each: factor for each, factor in extras.items() if each not in numbers} | {
        const_float(tree.root.type, total): 1
    }


def _parts(graph: Graph, policy: PolicyView, tree: Tree) -> tuple[list[Part], dict[Value, int]]:
    """The vectors to form, and the terms that are left over."""
    groups: dict[Hashable, list[Value]] = {}
    for term, factor in tree.terms.items():
        if tree.weighted and term.op == "phi":
            continue
        if isinstance(term, Instruction) and (packable(term) or term.op in ("load", "extractelement")):
            groups.setdefault(
                (graph.context.shapes.of(term).kind, term.block, 1 if tree.weighted else factor), []
            ).append(term)
    parts = []
    for group in groups.values():
        formulas: dict[int, list[Value]] = {}
        for term in group:
            formulas.setdefault(graph.context.shapes.of(term).whole, []).append(term)
        by_formula = len(formulas) > 1 and not policy.prefers("by_address")
        for terms in formulas.values() if by_formula else [group]:
            for each in policy.slices(graph.context.shapes.in_memory_order(terms)):
                factors = [tree.terms[term] for term in each]
                parts.append(Part(each, factors[0]) if len(set(factors)) == 1 else Part(each, 1, tuple(factors)))
    taken = {term for part in parts for term in part.terms}
    return parts, {term: factor for term, factor in tree.terms.items() if term not in taken}


def _tested(term: Value) -> Value | None:
    """The condition that `term` turns into 0 or 1."""
    return (
        term.operands[0]
        if isinstance(term, Instruction) and term.op == "zext" and term.operands[0].type is I1
        else None
    )


def _working_form(graph: Graph, policy: PolicyView, tree: Tree, parts: list[Part]) -> tuple[str, Type, bool]:
    """The operation and the element in which the vectors are joined, and whether the result extends by its sign."""
    full, terms = tree.root.type, tuple(term for part in parts for term in part.terms)
    if not isinstance(full, IntType) or full.bits <= 8 or not terms or any(part.weights for part in parts):
        return tree.op, full, False
    least = narrowest(graph.context, terms, full.bits)
    if least == full.bits or tree.op == "mul" or not policy.prefers("narrow"):
        return tree.op, full, False
    if tree.op != "add":
        signed = graph.context.extension(terms, least) == "sext"
        return tree.op if signed else _UNSIGNED.get(tree.op, tree.op), types.integer(least), signed
    if any(partial_sums(graph, part.terms, tree.root.parent) for part in parts):
        return tree.op, full, False
    ends = [
        sorted(end * part.factor for end in graph.context.ranges.of(term)[:2]) for part in parts for term in part.terms
    ]
    low, high = sum(each[0] for each in ends), sum(each[1] for each in ends)
    for bits in WIDTHS:
        if least <= bits < full.bits and (high >> bits == 0 if low >= 0 else max(~low, high) >> bits - 1 == 0):
            return tree.op, types.integer(bits), low < 0
    return tree.op, full, False


def _vector(graph: Graph, policy: PolicyView, tree: Tree, op: str, part: Part, element: Type) -> Node:
    if part.weights:
        return weighted_terms(graph, part.terms, part.weights, tree.root.parent)
    if op == "add" and element is tree.root.type:
        if (sums := partial_sums(graph, part.terms, tree.root.parent)) and policy.prefers("narrow"):
            return sums
    return _filled(graph, part.terms, identity(op, element), tree, element)


def _filled(
    graph: Graph, terms: Sequence[Value | None], neutral: Constant | None, tree: Tree, element: Type = I1
) -> Node:
    """The terms as a vector. Idle lanes hold `neutral`, or else repeat the first."""
    block = tree.root.parent
    request = graph.request(terms, element, block)
    count = request.type.count
    if count == len(terms):
        return request
    if neutral is None:
        return graph.shuffle(request, None, [lane if lane < len(terms) else 0 for lane in range(count)], block)
    filler = graph.constant((neutral,) * count, element, block)
    return graph.shuffle(request, filler, [lane + count * (lane >= len(terms)) for lane in range(count)], block)


@cached
def joint_reduction(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    """Each lane is a reduction along memory. Their vectors are folded into one another, as in a transpose."""
    roots = [lane for lane in lanes if isinstance(lane, Instruction)]
    if len(roots) != len(set(lanes) - {None}) or lanes[: len(roots)] != tuple(roots) or element is not roots[0].type:
        return None
    trees: list[Tree] = []
    for root in roots:
        tree = tree_at(root)
        if not tree or len(tree.terms) < max(4, len(roots)) or tree.lazy or identity(tree.op, element) is None:
            return None
        trees.append(tree)
    op, flags, block = trees[0].op, frozenset.intersection(*(tree.flags for tree in trees)), roots[0].parent
    if any(tree.op != op for tree in trees) or not graph.region_of(roots):
        return None
    split = [_runs(graph, policy, tree, len(lanes)) for tree in trees]
    if not all(parts and len(extras) <= 2 and set(extras.values()) <= {1} for parts, extras in split):
        return None
    neutral = identity(op, element)
    needs = [
        _vector(graph, policy, tree, op, part, element) for tree, (parts, _) in zip(trees, split) for part in parts
    ]
    widths = [node.type.count for node in needs]
    if min(widths) < len(lanes) or fused_reduction(graph, needs):
        return None
    for index in range(max(len(extras) for _, extras in split)):
        column = [[*extras][index] if index < len(extras) else neutral for _, extras in split]
        needs.append(graph.request(column + [None] * (len(lanes) - len(roots)), element, block))

    def build(builder: Builder, *values: Value) -> Value:
        given = iter(values)
        rows = [[(next(given), part.factor) for part in parts] for parts, _ in split]
        vectors = [join_vectors(builder, op, row, flags, min(widths)) for row in rows]
        folded = reduce_each(builder, op, vectors + vectors[-1:] * (len(lanes) - len(roots)), flags)
        return chain(builder, op, [(each, 1) for each in (folded, *given)], flags)

    return graph.pack(lanes, roots, types.vector(element, len(lanes)), graph.price(build, needs), needs, build)


def _runs(graph: Graph, policy: PolicyView, tree: Tree, least: int) -> tuple[list[Part], dict[Value, int]]:
    """The tree's parts, in one width, if the terms of each follow one another in memory."""
    parts, extras = _parts(graph, policy, tree)
    width = min((power_of_two(len(part.terms)) for part in parts), default=0)
    steps = {graph.context.shapes.step(*pair) for part in parts for pair in zip(part.terms, part.terms[1:])}
    is_dense = len(steps) == 1 and 0 < (steps.pop() or 0) <= tree.root.type.bits // 8
    return parts if is_dense and width >= least else [], extras
