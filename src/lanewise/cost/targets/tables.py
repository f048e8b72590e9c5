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

    def __init__(self, name: str) -> None:
        data = read_data(name)
        self.name = name
        self.register_bits: int = data["register_bits"]
        self.vector_registers: int = data["vector_registers"]
        self.scalar_registers: int = data["scalar_registers"]
        self.issue_width: float = data["issue_width"]
        self._rows: dict[str, str] = data["rows"]
        self._shuffles: dict[str, str] = data["shuffles"]
        self._parsed: dict[str, dict[int, Cost]] = {}

    def row(self, name: str) -> dict[int, Cost]:
        """Prices by lane count; empty for what was not measured."""
        if name not in self._parsed:
            cells = (cell.split(":") for cell in self._rows.get(name, "").split())
            self._parsed[name] = {int(lanes): _cost(figures) for lanes, figures in cells}
        return self._parsed[name]

    def shuffle(self, classes: tuple[str, ...]) -> Cost | None:
        """The price of the first of `classes` that was measured."""
        return next((_cost(self._shuffles[name]) for name in classes if name in self._shuffles), None)


def _cost(figures: str) -> Cost:
    return Cost(*map(float, figures.split(",")))


table_named = cache(Table)
