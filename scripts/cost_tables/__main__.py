"""python -m scripts.cost_tables [NAME ...]: measure the named tables again, or all of them."""

import json
import sys
from pathlib import Path
from statistics import fmean

from lanewise.cost.targets.families import FAMILIES, Family
from lanewise.cost.targets.interface import Cost

from . import cpus
from .backend import measure
from .masks import ELEMENT_OF_BITS, register_shuffles, shuffling
from .probes import cells

DATA = Path(__file__).parents[2] / "src/lanewise/cost/targets/data"
MACHINES = {family.name: family for family in FAMILIES}
CPU_LISTS = {f"cpus-{architecture}": architecture for architecture in ("x86", "aarch64", "amdgpu", "nvptx")}


def table(machine: Family) -> dict[str, object]:
    return {
        "measured_as": f"llc-22 -mcpu={machine.cpu} -mattr={machine.features}; llvm-mca-22 -mcpu={machine.model}",
        "register_bits": machine.core.register_bits,
        "vector_registers": machine.core.vector_registers,
        "scalar_registers": machine.core.scalar_registers,
        "issue_width": machine.core.issue_width,
        "rows": rows(machine),
        "shuffles": {} if machine.core.architecture == "amdgcn" else shuffle_classes(machine),
    }


def rows(machine: Family) -> dict[str, str]:
    wanted, found = list(cells(machine)), dict[str, dict[int, Cost]]()
    for cell, cost in zip(wanted, measure(machine, [cell.probe for cell in wanted])):
        for row, lanes in cell.beyond:
            cost = Cost(*(max(whole - part, 0) for whole, part in zip(cost, found[row][lanes])))
        if cell.row.startswith("select ") and cost.weight < 1:  # its compare was of a cheaper form than the plain one
            cost = Cost(1, 0.5, 1, 1)
        found.setdefault(cell.row, {})[cell.lanes] = cost
    return {name: " ".join(f"{lanes}:{spelt(cost)}" for lanes, cost in row.items()) for name, row in found.items()}


def shuffle_classes(machine: Family) -> dict[str, str]:
    shuffles, found = list(register_shuffles(machine)), dict[str, list[Cost]]()
    probes = [shuffling(ELEMENT_OF_BITS[bits], count, mask) for bits, count, mask in shuffles]
    for shuffle, cost in zip(shuffles, measure(machine, probes)):
        for name in shuffle.classes:
            found.setdefault(name, []).append(cost)
    means = {name: Cost(*(round(4 * fmean(each)) / 4 for each in zip(*costs))) for name, costs in found.items()}
    return {name: spelt(cost) for name, cost in sorted(means.items())}


def spelt(cost: Cost) -> str:
    return ",".join(f"{round(figure, 2):g}" for figure in cost)


for name in sys.argv[1:] or [*MACHINES, *CPU_LISTS]:
    if name not in MACHINES and name not in CPU_LISTS:
        sys.exit(f"no table is called {name}; the tables are {', '.join([*MACHINES, *CPU_LISTS])}")
    contents = table(MACHINES[name]) if name in MACHINES else cpus.describe(CPU_LISTS[name])
    (DATA / f"{name}.json").write_text(json.dumps(contents, indent=0) + "\n")
    print(name)
