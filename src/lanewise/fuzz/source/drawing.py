"""What the grammar's rules draw with: the program so far, and the place in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, Generic, TypeVar

from lanewise.fuzz.source.model import F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Array, Node, Type, constant

Choice = TypeVar("Choice")
Rule = TypeVar("Rule", bound=Callable[..., Node | None])
_TYPES = (F32, F32, F32, F64, F64, I32, I32, I32, U32, U32, I64, U64, U8, U8, I16, U16, I8)


class Draft:
    """A program's declarations, and its tastes. Each keeps to a few types and rules, so that those meet often."""

    def __init__(self, random: Random, is_numba: bool) -> None:
        self.random, self.is_numba = random, is_numba
        self.index = I64 if is_numba else random.choice((I32, I32, I32, I64, I64, I64, U64, U32))
        # In Numba, LLVM unrolls the short rows unasked.
        widths = (2, 3, 3, 4, 4, 8, 12, 15, 16, 16, 16) if is_numba else (2, 3, 4, 4, 4, 4, 6, 8, 8, 8, 8, 16)
        self.width = random.choice(widths)
        main = random.choice(_TYPES)
        twins = [each for each in _TYPES if each.bits == main.bits]  # which can take each other's place in memory
        others = [random.choice(random.choice((twins, _TYPES))) for _ in range(random.choice((0, 1, 1, 2, 3)))]
        self.types = [main, main, *others]
        self.arrays: list[Array] = []
        self.inputs: list[Array] = []  # those that are mostly read
        self.outputs: list[Array] = []
        self.variables: list[Node] = []
        self.results: list[Node] = []  # variables and scratch elements that live through the whole function
        self.habits: dict[Any, Any] = {}

    def habit(self, key: object, draw: Callable[[], Choice]) -> Choice:
        """Drawn once for the program."""
        if key not in self.habits:
            self.habits[key] = draw()
        found: Choice = self.habits[key]
        return found

    def variable(self, prefix: str, type: Type) -> Node:
        self.variables.append(Node("variable", (), type, f"{prefix}{len(self.variables)}"))
        return self.variables[-1]

    def array(self, prefix: str, type: Type, **fields: Any) -> Array:
        self.arrays.append(Array(f"{prefix}{len(self.arrays)}", type, **fields))
        return self.arrays[-1]


@dataclass(frozen=True)
class Scope:
    draft: Draft
    row: Node | None = None  # the counter of the loop over `n`
    column: Node | None = None  # of a loop over a row
    inner: Node | None = None  # of any other loop
    values: list[Node] = field(default_factory=list)  # the variables that have been set here
    nesting: int = 0  # loops and branches
    depth: int = 2  # the levels that an expression may still have

    def inside(self, **changes: Any) -> Scope:
        return replace(self, **{"values": list(self.values), "nesting": self.nesting + 1, **changes})

    def below(self) -> Scope:
        return replace(self, depth=self.depth - 1)

    def leaves(self) -> Scope:
        return replace(self, depth=0)

    def uniform(self) -> Scope:
        """In which values are the same for all rows."""
        return replace(self, row=None, values=[])

    @property
    def counters(self) -> list[Node]:
        return [each for each in (self.row, self.column, self.inner) if each]

    def chance(self, probability: float) -> bool:
        return self.draft.random.random() < probability

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return self.draft.random.choice(choices)

    def scalar(self, name: str) -> Node:
        return Node("variable", (), self.draft.index, name)

    def number(self, *choices: int) -> Node:
        return constant(self.draft.index, self.pick(choices))


class Rules(Generic[Rule]):
    """The ways to draw one kind of thing. A rule returns None where it does not apply."""

    def __init__(self) -> None:
        self.rules: list[tuple[Rule, float, float]] = []

    def add(self, weight: float, share: float = 0.5) -> Callable[[Choice], Choice]:
        """The rule has `weight` in this `share` of the programs, and next to none in the others."""

        def register(rule: Any) -> Any:
            self.rules.append((rule, weight, share))
            return rule

        return register

    def choose(self, scope: Scope) -> Rule:
        def tastes() -> list[float]:
            return [weight * (1 if scope.chance(share) else 0.01) for _, weight, share in self.rules]

        return scope.draft.random.choices(self.rules, scope.draft.habit(self, tastes))[0][0]

    def draw(self, scope: Scope, *arguments: Any) -> Node:
        while (node := self.choose(scope)(scope, *arguments)) is None:
            pass
        return node
