"""Filters: a phi that moves by one element in just those iterations that store at it, and that nothing else reads.

So the lanes that store fill consecutive elements from the first lane's cursor on, in their order.
"""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, I8, I32, I64
from lanewise.ir.values import Global, Poison, Value, const_int, lanes_of
from lanewise.verify.evolution.counts import LARGE
from lanewise.verify.evolution.evolution import OPENED
from lanewise.verify.evolution.polynomials import Polynomial
from lanewise.verify.facts.metadata import vouches
from lanewise.verify.facts.tables import table_read
from lanewise.verify.loops.counting import spread
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.limits import Limits
from lanewise.verify.loops.sums import dependents
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.symbolic.definitions import limits as type_limits
from lanewise.verify.verdict import Undecided, require


class Cursors:
    def __init__(self, group: Group, limits: Limits) -> None:
        self.group, self.old, self.witness, self.limits = group, group.old, group.witness, limits
        self.at: dict[Instruction, Instruction] = {}  # for each old store, its cursor
        self.steps: dict[Instruction, int] = {}
        self.atoms: dict[int, tuple[Polynomial, int]] = {}  # those of the cursors, each with its start and its step
        self._moves: dict[Instruction, list[int]] = {}  # for each lane, the path on which it does
        for phi in self.witness.cursors:
            self._read(phi)
        stores = [old for new, old in self.witness.packed.items() if new in group.symbols.added]
        require(len(stores) == len(self.at) and set(stores) == self.at.keys(), "no store is left out")
        self.parts = {it for new in self.witness.packed for it in _Packing(new.operands[0], group).parts}

    def store(self, new: Instruction, path: int) -> tuple[int, int]:
        """Returns the paths on which any lane stores, and on which the new store does."""
        group, conditions, old = self.group, self.group.conditions, self.witness.packed[new]
        packing, phi, type = _Packing(new.operands[0], group), self.at[old], new.access_type
        is_alike = new.op == "masked.store" and (type.scalar, type.count) == (old.access_type, group.vf)
        promises = all(vouches(old, *each, group.symbols.module) for each in new.metadata.items())
        is_aligned = new.align <= old.align and new.parent in group.nest.nodes
        require(is_alike and promises and is_aligned, "an access stays what it was")
        for mask in packing.mask, self._first_lanes(new.operands[2]):
            self._check_mask(mask, phi, path)
        (stream, offset), (pointer,) = self.old.address(old, 0), group.lanes(new.pointer)
        require(group.evolution.of(new.pointer) == stream + offset, "an access keeps its address")
        require(conditions.implies(path, conditions.some(self._moves[phi])), "a lane stores")
        for lane, stores in enumerate(self._moves[phi]):
            here, before = conditions.both(path, stores), self.old.value(old.pointer, lane)
            group.refines(before, Lane(before.value, pointer.poison, pointer.object), here, "an access's object")
            group.refines(
                self.old.value(old.operands[0], lane), group.lanes(packing.lanes)[lane], here, "a stored value"
            )
        return conditions.some(self._moves[phi]), path

    def check_step(self, finishing: int) -> None:
        group, of = self.group, self.group.evolution.of
        for phi, count in self.witness.cursors.items():
            new, state = self.witness.carried[phi], self.old.value(phi, 0)
            self._check_mask(_counted(count), phi, finishing)
            moved = of(group.nest.nexts[new], "") - of(new, "") - of(count) * self.steps[phi]
            require(moved.vanishes(state.value.bits), "a cursor moves with the lanes that store")
            (found,) = group.lanes(group.nest.nexts[new])
            group.refines(state, Lane(state.value, found.poison, found.object), finishing, "a cursor's object")

    def _read(self, phi: Instruction) -> None:
        old, nest, conditions, of = self.old, self.old.nest, self.group.conditions, self.old.evolution.of
        join, links = nest.nexts[phi], dependents([phi], nest)
        stores = [it for it in links if it.op == "store"]
        is_join = isinstance(join, Instruction) and join.op == "phi" and join in links[1:] and join not in nest.starts
        require(is_join and all(nest.level[it.parent] is nest for it in links), "a cursor moves in some iterations")
        assert isinstance(join, Instruction)
        is_private = all(
            it.op in OPENED or it is join or (it in stores and it.operands[0] not in links) for it in links[1:]
        )
        require(is_private and [it for it in join.users if nest.defines(it)] == [phi], "only stores read a cursor")
        moves = [pair for pair in nest.incoming(join) if pair[0] is not phi]
        step = of(moves[0][0], "") - of(phi, "")
        require(len(moves) == 1 and step.is_constant and 0 < step.offset < 1 << 16, "a cursor moves by a constant")
        self.steps[phi], self._moves[phi] = step.offset, [it.paths[moves[0][1], join.parent] for it in old.iterations]
        for lane, iteration in enumerate(old.iterations):
            require(old.value(moves[0][0], lane).object is old.value(phi, lane).object, "a pointer keeps its object")
            for store in stores:
                stores_here, moves_here = iteration.paths[store.parent], self._moves[phi][lane]
                is_alike = conditions.both(old.completes(lane), stores_here) == conditions.both(
                    old.completes(lane), moves_here
                )
                require(is_alike, "a cursor moves where it is stored at")
        for store in stores:
            self._read_address(store, phi)

    def _read_address(self, store: Instruction, phi: Instruction) -> None:
        old, address, bits = self.old, self.old.evolution.of(store.pointer), phi.type.bits or 64
        atom, *others = [each for each in address.atoms if old.atoms[each].loop] or [0]
        name, scale = old.atoms[atom].name, address.split(atom)[0] * self.steps[phi]
        is_own = not others and name in ((phi, True), (phi, False)) and store not in self.at
        require(
            is_own and scale == Polynomial() + old.symbols.layout.store_size(store.access_type),
            "stores lie side by side",
        )
        is_signed = name == (phi, True)
        start = old.evolution.of(old.nest.starts[phi], "sext" if is_signed else "zext")
        room = (start + self.limits.total * self.steps[phi]) * -1 + type_limits(bits, is_signed)[1]
        is_short = self.limits.bounds.within(self.limits.total, 0, 1 << 40)
        require(bits == 64 or (is_short and self.limits.bounds.within(room, 0, LARGE)), "a cursor does not wrap")
        self.at[store], self.atoms[atom] = phi, (start, self.steps[phi])

    def _check_mask(self, mask: Value, phi: Instruction, path: int) -> None:
        group, both = self.group, self.group.conditions.both
        require(mask.type.count == group.vf and mask.type.scalar is I1, "the witness fits")
        for lane, moves in enumerate(self._moves[phi]):
            require(
                both(path, group.truth(mask, path, lane)) == both(path, moves), "just the lanes that store are packed"
            )

    def _first_lanes(self, mask: Value) -> Value:
        """It holds for as many lanes as the mask that is returned."""
        match mask:
            case Instruction(predicate="ult", operands=[numbers, Instruction(op="shufflevector") as counts]):
                count, element = spread(counts), numbers.type.scalar
                count = count.operands[0] if isinstance(count, Instruction) and count.op == "trunc" else count
                is_in_order = lanes_of(numbers) == tuple(const_int(element, lane) for lane in range(self.group.vf))
                is_defined = not any(each.poison for each in self.group.lanes(mask))
                if count and is_in_order and is_defined and self.group.vf < 1 << element.bits:
                    return _counted(count)
        raise Undecided("it is not shown that just the packed lanes are stored")


def _counted(count: Value) -> Value:
    """The mask of which it counts the lanes."""
    if isinstance(count, Instruction) and count.op == "ctpop" and count.type is I64:
        return _as_bits(count.operands[0])
    raise Undecided("it is not shown that the lanes are counted")


def _as_bits(bits: Value) -> Value:
    bits = bits.operands[0] if isinstance(bits, Instruction) and bits.op == "zext" and not bits.flags else bits
    if isinstance(bits, Instruction) and bits.op == "bitcast":
        return bits.operands[0]
    raise Undecided("it is not shown that the lanes are counted")


class _Packing:
    """A vector that starts with those of `lanes` that `mask` selects. `parts` are its call and its table's load."""

    def __init__(self, packed: Value, group: Group) -> None:
        require(isinstance(packed, Instruction) and packed.op == "call" and packed.has_one_use, "the lanes are packed")
        assert isinstance(packed, Instruction)
        self.parts, self.lanes = [packed], packed.operands[0]
        match packed.callee, packed.arguments:
            case name, [_, mask, Poison()] if name.startswith("llvm.experimental.vector.compress."):
                self.mask = mask
            case "llvm.x86.avx2.permd" | "llvm.x86.avx2.permps", [_, Instruction(op="lshr") as order] if (
                not order.flags
            ):
                self.mask = self._by_table(order, group)
            case _:
                require(False, "the lanes are packed")

    def _by_table(self, order: Instruction, group: Group) -> Value:
        """Each lane of the shuffle reads the low three bits of its part of one entry."""
        entries, shifts = order.operands
        load = spread(entries) if isinstance(entries, Instruction) and entries.op == "shufflevector" else None
        match load:
            case Instruction(
                op="load", operands=[Instruction(operands=[Global(), Instruction(op="mul") as offset]) as place]
            ):
                table = table_read(load, group.symbols.module)
                is_plain = (
                    place.element_type is I8
                    and not place.flags
                    and not offset.flags
                    and load.metadata.keys() <= {"dbg"}
                )
                is_entry = is_plain and offset.operands[1] is const_int(I64, 4) and load.type is I32 and load.align == 4
                is_spread = lanes_of(shifts) == tuple(const_int(I32, 4 * lane) for lane in range(8))
                if table and len(table[1]) == 256 and is_entry and is_spread and not group.symbols.layout.big_endian:
                    for bits, entry in enumerate(table[1]):
                        lanes = [lane for lane in range(8) if bits >> lane & 1]
                        require([entry >> 4 * at & 7 for at in range(len(lanes))] == lanes, "the table packs each mask")
                    self.parts.append(load)
                    return _as_bits(offset.operands[0])
        raise Undecided("it is not shown that the lanes are packed")
