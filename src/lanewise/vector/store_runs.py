"""Finds the stores to adjacent addresses, which one vector store could do."""

from collections.abc import Hashable

from lanewise.analysis.aliasing import Aliasing
from lanewise.ir.function import Instruction
from lanewise.vector.elements import is_element

Run = list[Instruction]


def store_runs(instructions: list[Instruction], aliasing: Aliasing) -> list[Run]:
    """The runs of two or more adjacent stores, each in the order of memory."""
    layout = aliasing.layout
    groups: dict[Hashable, list[dict[int, Instruction]]] = {}
    for store in instructions:
        if store.op == "store" and "nontemporal" not in store.metadata:
            type = store.access_type
            if is_element(type) and layout.is_dense(type):
                address = aliasing.address(store)
                rounds = groups.setdefault((address.stream, type), [{}])
                if address.offset in rounds[-1]:  # the same place again starts a new round
                    rounds.append({})
                rounds[-1][address.offset] = store
    runs: list[Run] = []
    for stores in (each for rounds in groups.values() for each in rounds if len(each) > 1):
        size = next(iter(stores.values())).access_type.bits // 8
        for offset in sorted(stores):
            if offset - size not in stores:
                run = [stores[offset]]
                while (following := offset + len(run) * size) in stores:
                    run.append(stores[following])
                runs += [run] * (len(run) > 1)
    return sorted(runs, key=lambda run: run[0].order)
