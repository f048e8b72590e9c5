"""Measures one family's table."""

from statistics import fmean

import llvmlite.binding as llvm

from lanewise.cost.targets.families import Family, family_of
from lanewise.cost.targets.interface import Cost

from .backend import measure
from .masks import ELEMENT_OF_BITS, register_shuffles, shuffling
from .probes import cells


def host_family() -> Family:
    architecture = llvm.get_process_triple().partition("-")[0].removesuffix("_64")
    features = frozenset(name for name, is_there in llvm.get_host_cpu_features().items() if is_there)
    return family_of(architecture, llvm.get_host_cpu_name(), features)


def table(machine: Family) -> dict[str, object]:
    return {
        "measured_as": f"llc-22 -mcpu={machine.cpu} -mattr={machine.features}; llvm-mca-22 -mcpu={machine.model}"
        + "; by the clock" * machine.clocked,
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
