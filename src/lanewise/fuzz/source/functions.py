"""Draws a whole function: its arrays, its loop nests, and the stores of its results."""

from __future__ import annotations

from random import Random

from lanewise.fuzz.source.drawing import Draft, Scope
from lanewise.fuzz.source.expressions import literal
from lanewise.fuzz.source.inputs import LAYOUTS
from lanewise.fuzz.source.model import Node, Program, assign, block
from lanewise.fuzz.source.nests import NESTS
from lanewise.fuzz.source.printing import VIEWS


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
