"""Shows that a shuffle of a constant gives each lane the entry which its old load reads from a constant table."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.function import Instruction
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Element
from lanewise.verify.facts.tables import table_read
from lanewise.verify.loops.group import Group
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.verdict import Undecided, require

# After the vendors' manuals: an index below this number selects from the lane's own window of the first operand.
_WINDOWS = {
    **dict.fromkeys(("llvm.x86.ssse3.pshuf.b.128", "llvm.x86.avx2.pshuf.b", "llvm.x86.avx512.pshuf.b.512"), 16),
    **{"llvm.aarch64.neon.tbl1.v16i8": 16, "llvm.x86.avx2.permd": 8, "llvm.x86.avx512.permvar.si.512": 16},
    **{"llvm.x86.avx512.permvar.hi.512": 32, "llvm.x86.avx512.permvar.qi.512": 64},
}


def looked_up(group: Group, call: Instruction, elements: Sequence[Element], path: int) -> Lanes:
    """An index outside the table is undefined behaviour in the old code."""
    old, conditions, window = group.old, group.conditions, _WINDOWS.get(call.callee, 0)
    require(window and len(elements) <= call.type.count, "the witness fits")
    table, indices = map(group.lanes, call.arguments)
    found = [group.symbols.symbol((call, at), call.type.scalar) for at in range(call.type.count)]
    for at, (load, (lane,), _) in enumerate(elements):
        require(load.type is call.type.scalar and old.nest.level.get(load.parent) is old.nest, "the witness fits")
        (index, entries), bits = _read(group, load), load.type.bits
        held = [(each.value.op, each.value.data, each.poison) for each in table[at - at % window :][:window]]
        require(
            held[: len(entries)] == [("const", each % (1 << bits), 0) for each in entries], "a table stays the same"
        )
        here, number = conditions.both(path, old.iterations[lane].paths[load.parent]), old.value(index, lane)
        wanted = Lane(group.symbols.terms.resize(number.value, bits), number.poison)
        group.refines(wanted, indices[at], here, "a table's index")
        found[at] = conditions.only_on(here, old.value(load, lane))
    return found


def _read(group: Group, load: Instruction) -> tuple[Value, list[int]]:
    """Its index, and the entries that this can reach."""
    evolution, table = group.old.evolution, table_read(load, group.symbols.module) if load.op == "load" else None
    require(table, "a constant table is read")
    assert table
    match list((evolution.of(load.pointer) - evolution.of(table[0])).terms.items()):
        case [((atom,), scale)] if 8 * scale == load.type.bits:
            match group.old.atoms[atom].name:
                case (Instruction() as index, _):
                    low, high = group.symbols.intervals.of(index)
                    return index, table[1][: high + 1] if low >= 0 else table[1]
    raise Undecided("it is not shown that a table is read by an index")
