"""Draws a function `program(a, b, c, k)` of three arrays and a small integer. No index leaves its array."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

_ALIKE = ((":", ":", "::-1"), ("1:", ":-1"), ("2:", "1:-1", ":-2"), ("k:",), ("::2",))  # slices of one length
_REDUCTIONS = ("max", "min", "argmax", "argmin", "nanmax", "nanmin", "any", "all", "sum", "sum", "sum")


class Parameter(NamedTuple):
    dtype: str
    layout: str  # "C", "F", or "A" for any strides


class Program(NamedTuple):
    text: str
    rank: int
    parameters: tuple[Parameter, ...]


def generate(seed: int) -> Program:
    return _Writer(Random(seed)).program()


class _Writer:
    def __init__(self, random: Random) -> None:
        self.random, self.choose = random, random.choice
        self.rank, self.is_float = self.choose((1, 1, 1, 2, 2, 2, 2, 3)), random.random() < 0.6
        self.slices: list[tuple[str, ...]] = []  # for each axis of the statement that is being written
        self.named: list[str] = []  # arrays of that shape
        self.results: list[str] = []
        self.rows: tuple[str, ...] = ()  # in a loop, the indices of the first axis

    def program(self) -> Program:
        dtypes = ("f8", "f8", "f4") if self.is_float else ("i8", "i4", "i2", "u1")
        usual = self.choose(dtypes)
        parameters = tuple(
            Parameter(self.choose((usual, usual, *dtypes)), self.choose("CCCCAA" + "F" * (self.rank > 1)))
            for _ in "abc"
        )
        lines = [line for _ in range(self.choose((1, 2))) for line in self._group()]
        if self.random.random() < 0.3:  # views of an array that only this function keeps alive
            lines = ["a = a.copy()", *lines]
            self.results += ["a"] * self.choose((0, 1))
        body = "".join(
            f"    {each}\n" for each in ["total = 0.0", *lines, f"return {', '.join(['total', *self.results])},"]
        )
        return Program(f"def program(a, b, c, k):\n{body}", self.rank, parameters)

    def _group(self) -> list[str]:
        """Statements on arrays of one shape, perhaps in a loop over rows."""
        in_loop = self.rank > 1 and self.random.random() < 0.4
        self.rows, self.named = ("i", "i", "i - 1", "0") * in_loop, []
        self.slices = [self.choose(_ALIKE[:1] * 2 + _ALIKE) for _ in range(self.rank - in_loop)]
        lines = [self._statement() for _ in range(self.choose((1, 2, 3)))]
        if not in_loop:
            self.results += [each for each in self.named if self.random.random() < 0.5]
            return lines
        return ["for i in range(1, min(len(a), len(b), len(c))):", *(f"    {each}" for each in lines)]

    def _statement(self) -> str:
        match self.choose(("store", "update", "update", "name", "name", "reduce", "mask", "fill")):
            case "store":
                return f"{self._view(is_indexed=True)} = {self._array(self.choose((0, 1, 2, 3)))}"
            case "update":
                operator, value = self.choose("+-*/" if self.is_float else "+-*&^"), self._operand(2)
                return f"{self.choose([self._view(), self._view(), *self.named])} {operator}= {value}"
            case "name":
                value = self._array(self.choose((0, 1, 2, 2)))
                self.named.append(f"t{self.random.getrandbits(20)}")
                return f"{self.named[-1]} = {value}"
            case "fill":
                return f"{self._view(is_indexed=True)} = k"
            case "mask" if len(self.slices) == 1:
                return f"total += ({self._array(1)})[{self._array(1)} > {self._operand(0)}].sum()"
        name, array = self.choose(_REDUCTIONS), self._array(self.choose((0, 0, 1, 2)))
        call = f"np.{name}({array})" if "nan" in name or self.random.random() < 0.5 else f"({array}).{name}()"
        return f"total += np.copysign(2.0, {call}) + {call}"

    def _array(self, depth: int) -> str:
        if not depth:
            return self.choose(self.named) if self.named and self.random.random() < 0.6 else self._view()
        one, other = self.random.sample([self._array(depth - 1), self._operand(depth - 1)], 2)
        own = ("({} / {})", "np.sqrt({} * {})") if self.is_float else ("({} // {})", "({} ^ {})")
        forms = ("({} + {})", "({} - {})", "({} * {})", "np.maximum({}, {})", "(({} < {}) * k)", "(-({} + {}) ** 2)")
        if self.random.random() < 0.15:
            return f"np.where({one} > {other}, {self._operand(depth - 1)}, {self._operand(0)})"
        return self.choose(forms + own).format(one, other)

    def _operand(self, depth: int) -> str:
        if self.random.random() < 0.3:
            return self.choose(("k", "3", "0.3" if self.is_float else "-1"))
        return self._array(self.random.randint(0, depth))

    def _view(self, is_indexed: bool = False) -> str:
        """Now and then it has another length than its neighbours."""
        slices = [self.choose(each if self.random.random() < 0.98 else (":1", "1:")) for each in self.slices]
        parts = [self.choose(self.rows), *slices] if self.rows else slices
        while parts[-1:] == [":"] and len(parts) > is_indexed:
            parts.pop()
        return self.choose("abc") + f"[{', '.join(parts)}]" * bool(parts)
