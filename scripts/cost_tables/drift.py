"""python -m scripts.cost_tables.drift [NAME]: where a shipped table is off on this CPU. By default, its own table."""

import sys

from lanewise.cost.targets.families import FAMILIES
from lanewise.cost.targets.tables import table_named

from .backend import measure
from .probes import cells
from .tables import host_family

_SHOWN = 30

host = host_family()
if "avx" not in host.name:
    sys.exit("only x86 CPUs with AVX can be timed")
name = sys.argv[1] if sys.argv[1:] else host.name
if name not in (known := [each.name for each in FAMILIES if each.name.startswith("x86")]):
    sys.exit(f"no table for x86 is called {name}; they are {', '.join(known)}")
shipped, machine = table_named(name), host._replace(clocked=True)
wanted = [cell for cell in cells(machine) if cell.lanes in shipped.row(cell.row) and cell.lanes > 1 and not cell.beyond]
pairs = [
    (f"{cell.row} x {cell.lanes}", shipped.row(cell.row)[cell.lanes], cost)
    for cell, cost in zip(wanted, measure(machine, [cell.probe for cell in wanted]))
]
for field in ("latency", "throughput"):
    figures = [(row, getattr(old, field), getattr(new, field)) for row, old, new in pairs]
    errors = [(max(a, b) / min(a, b), row, a, b) for row, a, b in figures if min(a, b) and max(a, b) >= 1.5 * min(a, b)]
    print(f"{field}: {len(errors)} of {len(figures)} cells of {name} are off by half or more")
    for _, row, old, new in sorted(errors, reverse=True)[:_SHOWN]:
        print(f"  {row:36} {old:6.2f} in the table, {new:6.2f} here")
