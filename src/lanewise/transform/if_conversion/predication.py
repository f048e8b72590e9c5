"""Copies blocks that branch and meet again into one, with selects for the phis and masks for the accesses."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.dependences.order import Dependences
from lanewise.analysis.evolution.addresses import Addresses, Stream
from lanewise.candidates import Withdrawn
from lanewise.ir import types
from lanewise.ir.builder import Builder, common_metadata
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.layout import alignment_at
from lanewise.ir.types import I1, I64
from lanewise.ir.values import Value, const_int, poison, zero
from lanewise.session import Session
from lanewise.transform.versioning.checks import FALSE, TRUE
from lanewise.vector.accesses import load_lanes, store_lanes

Conditions = dict[Instruction, Value]  # for the accesses that must not always happen


def flatten(
    blocks: Sequence[Block], always: set[Block]
) -> tuple[list[Instruction], dict[Instruction, Value], Conditions]:
    """Returns the new code, and the copy of each value. The accesses are yet to be given their masks."""
    build, copies, conditions = Builder(), dict[Instruction, Value](), Conditions()
    edges: dict[tuple[Block, Block], Value] = {}
    for block in blocks:
        ways = [edges[each, block] for each in block.predecessors if block not in always]
        runs = reduce(lambda one, other: build.select(one, TRUE, other), ways) if ways else TRUE
        for it in block:
            build.locate(it)
            operands = [copies.get(each, each) if isinstance(each, Instruction) else each for each in it.operands]
            if it.op == "phi":
                # The value from the block that comes first is the default, since its edge's test is a negated one.
                (_, copies[it]), *rest = sorted(zip(it.targets, operands), key=lambda each: blocks.index(each[0]))
                for source, value in rest:
                    copies[it] = build.select(edges[source, block], value, copies[it])
            elif it.op == "br":
                tests = [operands[0], build.operation("xor", operands[0], TRUE)] if operands else [TRUE]
                for to, test in zip(it.targets, tests):  # unlike `and`, a select ignores poison that was not reached
                    edges[block, to] = (
                        test if runs is TRUE else runs if test is TRUE else build.select(runs, test, FALSE)
                    )
            else:
                copies[it] = copy = build.add(it.copy(operands))
                if runs is not TRUE and it.op in ("load", "store"):
                    copy.metadata, conditions[copy] = {**common_metadata([it]), **build.location}, runs
    return build.made, copies, conditions


def spell_addresses(flat: Block, conditions: Conditions) -> None:
    """Compute addresses without flags, which held only under the branch. One lane's address serves all of a vector."""
    addresses = Addresses(flat.function.module.layout)
    starts: dict[Stream, Value] = {}
    for it, address in [(it, addresses.of(it.pointer)) for it in conditions]:
        build = Builder(it)
        if address.stream not in starts:
            start = address.base
            for (value, extension), scale in address.terms.items():
                index = build.cast(extension, value, I64)
                start = build.offset(start, build.operation("mul", index, const_int(I64, scale)))
            starts[address.stream] = start
        it.rewire([*it.operands[:-1], build.offset(starts[address.stream], address.offset)])
        for each in build.made:
            flat.insert(each, it)


def drop_needless_masks(flat: Block, conditions: Conditions) -> None:
    """Read in any case what is accessed in any case, and fold a store into one that has just written the place."""
    aliasing = Aliasing(flat.function)
    accesses = [it for it in flat if it.op in ("load", "store")]
    places = {it: (aliasing.address(it).stream, aliasing.address(it).offset, it.access_type) for it in accesses}
    certain = {places[it]: it.align for it in accesses if it not in conditions}
    fresh: list[Instruction] = []  # stores that always happen, and that nothing has looked at since
    for it in accesses:
        if it in conditions and it.op == "load" and places[it] in certain:
            it.update(
                align=certain[places[it]], metadata={key: node for key, node in it.metadata.items() if key != "tbaa"}
            )
            del conditions[it]
        elif it in conditions and (earlier := next((each for each in fresh if places[each] == places[it]), None)):
            value = flat.insert(Builder(it).select(conditions.pop(it), it.operands[0], earlier.operands[0]), it)
            it.rewire([value, earlier.pointer])
            it.update(align=earlier.align, metadata=common_metadata([earlier, it]))
            fresh.remove(earlier)
            earlier.erase()
        fresh = [each for each in fresh if aliasing.apart(each, it)]
        fresh += [it] if it.op == "store" and it not in conditions else []


def mask_accesses(session: Session, flat: Block, conditions: Conditions) -> None:
    """Join neighbouring accesses into masked vectors, and order the block so that each comes after all it needs."""
    body, aliasing = list(flat)[:-1], Aliasing(session.function)
    dependences = Dependences(body, aliasing)
    groups = {it: group for group in _neighbours(session, conditions, aliasing) for it in group}
    needs: dict[Instruction, set[Instruction]] = {}
    for position, it in enumerate(body):
        earlier = [*it.operands, conditions.get(it), *dependences.members(dependences.after[position])]
        needed = (each for each in earlier if isinstance(each, Instruction) and each.block is flat)
        needs.setdefault(groups.get(it, [it])[0], set()).update(groups.get(each, [each])[0] for each in needed)
    done: set[Instruction] = set()
    while needs:
        ready = next((each for each, needed in needs.items() if needed <= done), None)
        if ready is None:
            raise Withdrawn  # the accesses that would make one masked vector wait for each other
        del needs[ready]
        done.add(ready)
        if ready in groups:
            _emit_masked(groups[ready], conditions, aliasing, flat)
        else:
            ready.detach()
            flat.insert(ready, flat.terminator)


def _neighbours(session: Session, conditions: Conditions, aliasing: Aliasing) -> list[list[Instruction]]:
    """Runs of adjacent elements, of up to a register. A second access to a place starts or joins another run."""
    alike: dict[Hashable, list[list[Instruction]]] = {}
    for it in sorted(conditions, key=lambda each: aliasing.address(each).offset):
        address, bits = aliasing.address(it), it.access_type.bits
        runs = alike.setdefault((it.op, it.access_type, address.stream), [])
        for run in runs:
            is_next = aliasing.address(run[-1]).offset + bits // 8 == address.offset
            if is_next and len(run) * bits < session.target.vector_bits:
                run.append(it)
                break
        else:
            runs.append([it])
    return [run for runs in alike.values() for run in runs]


def _emit_masked(run: list[Instruction], conditions: Conditions, aliasing: Aliasing, flat: Block) -> None:
    first, build = run[0], Builder(run[0])
    type = types.vector(first.access_type, max(2, 1 << (len(run) - 1).bit_length()))
    mask: Value = zero(types.shaped_like(type, I1))
    value: Value = poison(type)
    for lane, it in enumerate(run):
        mask = build.insert(mask, conditions[it], lane)
        value = build.insert(value, it.operands[0], lane) if it.op == "store" else value
    align = alignment_at(min(each.align for each in run), aliasing.layout.store_size(first.access_type))
    if first.op == "store":
        access: Value = store_lanes(build, value, type.count, first.pointer, align, common_metadata(run), mask)
    else:
        access = load_lanes(build, type.scalar, type.count, first.pointer, align, common_metadata(run), mask)
    results = {it: build.extract(access, lane) for lane, it in enumerate(run) if it.op == "load"}
    for each in build.made:
        flat.insert(each, flat.terminator)
    for it, result in results.items():
        replace_uses(it, result)
    for it in run:
        it.erase()
