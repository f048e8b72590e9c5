"""Binary decision diagrams. A formula is the number of its node, so equivalent formulas are equal."""

from collections.abc import Iterable
from functools import reduce

from lanewise.verify.verdict import Undecided

FALSE, TRUE = 0, 1


class Diagram:
    """
    >>> diagram = Diagram(100)
    >>> a, b = diagram.variable(0), diagram.variable(1)
    >>> diagram.some([diagram.both(a, b), diagram.without(a, b)]) == a
    True
    """

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.nodes = [(-1, FALSE, FALSE), (-1, TRUE, TRUE)]  # the variable's level, and the nodes for 1 and for 0
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}

    def variable(self, level: int) -> int:
        """Higher levels lie nearer the root."""
        return self._node(level, TRUE, FALSE)

    def both(self, a: int, b: int) -> int:
        return b if a == TRUE else self.choose(a, b, FALSE)

    def without(self, a: int, b: int) -> int:
        return self.choose(b, FALSE, a)

    def either(self, a: int, b: int) -> int:
        return self.choose(a, TRUE, b)

    def some(self, formulas: Iterable[int]) -> int:
        return reduce(self.either, formulas, FALSE)

    def implies(self, a: int, b: int) -> bool:
        return a == b or self.choose(a, b, TRUE) == TRUE

    def choose(self, condition: int, a: int, b: int) -> int:
        if condition <= TRUE or a == b:
            return b if condition == FALSE else a
        if a == TRUE and b == FALSE:
            return condition
        key = condition, a, b
        if (found := self._choices.get(key)) is None:
            if len(self._choices) > self.steps:
                raise Undecided("its conditions are too many for the budget")
            x, y, z = self.nodes[condition], self.nodes[a], self.nodes[b]
            top = max(x[0], y[0], z[0])
            _, c1, c0 = x if x[0] == top else (top, condition, condition)
            _, a1, a0 = y if y[0] == top else (top, a, a)
            _, b1, b0 = z if z[0] == top else (top, b, b)
            found = self._choices[key] = self._node(top, self.choose(c1, a1, b1), self.choose(c0, a0, b0))
        return found

    def _node(self, level: int, high: int, low: int) -> int:
        if high == low:
            return high
        number = self._numbers.setdefault((level, high, low), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append((level, high, low))
        return number
