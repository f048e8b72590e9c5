"""Reads the measured tables in `data/`, which `scripts/cost_tables` writes."""

import json
import os
from functools import cache
from typing import Any

from lanewise.cost.targets.interface import Cost


def read_data(name: str) -> Any:
    with open(os.path.join(os.path.dirname(__file__), "data", name + ".json"), encoding="utf-8") as file:
        return json.load(file)


class Table:
    """One machine's measurements.

    A row has a name such as "zext i8 i32", and a cell "lanes:uops,throughput,latency,weight" for each lane count.
    """

    def __init__(self, name: str, also_for: str = "") -> None:
        """Code that is `also_for` another machine waits as long as on the slower of the two."""
        data, self._other = read_data(name), table_named(also_for) if also_for else None
        self.name = name
        self.register_bits: int = data["register_bits"]
        self.vector_registers: int = data["vector_registers"]
        self.scalar_registers: int = data["scalar_registers"]
        self.issue_width: float = max(data["issue_width"], self._other.issue_width if self._other else 0)
        self._rows: dict[str, str] = data["rows"]
        self._shuffles: dict[str, str] = data["shuffles"]
        self._parsed: dict[str, dict[int, Cost]] = {}

    def row(self, name: str) -> dict[int, Cost]:
        """Prices by lane count; empty for what was not measured."""
        if name not in self._parsed:
            cells = (cell.split(":") for cell in self._rows.get(name, "").split())
            others = self._other.row(name) if self._other else {}
            self._parsed[name] = {int(at): _slower(_cost(figures), others.get(int(at))) for at, figures in cells}
        return self._parsed[name]

    def shuffle(self, classes: tuple[str, ...]) -> Cost | None:
        """The price of the first of `classes` that was measured."""
        own = next((_cost(self._shuffles[name]) for name in classes if name in self._shuffles), None)
        return own and _slower(own, self._other.shuffle(classes) if self._other else None)


def _slower(own: Cost, other: Cost | None) -> Cost:
    return own._replace(latency=max(own.latency, other.latency)) if other else own


def _cost(figures: str) -> Cost:
    return Cost(*map(float, figures.split(",")))


table_named = cache(Table)
