"""States what must hold for one `Rewrite` to be right, in time proportional to its spans.

An instruction that stays has the same lanes on both sides: its operands are claimed to be refined, and refinement
carries through every operation. So only what goes, what comes and the order of accesses and calls are looked at.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.module import Module
from lanewise.ir.rewrite import Computed, Disjoint, InRange, Readable, Rewrite, Span, UnreadLanes, Untouched
from lanewise.ir.types import VOID, IntType
from lanewise.ir.values import Argument, Constant, ConstInt, Value
from lanewise.verify.facts.metadata import check_accesses, check_operations
from lanewise.verify.semantics.attributes import behaviour, is_barrier, result_attributes
from lanewise.verify.semantics.constants import Constants
from lanewise.verify.semantics.instructions import COMPUTING, Instructions, may_object
from lanewise.verify.semantics.intrinsics import reads_texture, texture_lanes
from lanewise.verify.semantics.lanes import Lane, Lanes, lane_types
from lanewise.verify.semantics.machine import MASKED, Machine
from lanewise.verify.semantics.operations import DIVISIONS
from lanewise.verify.semantics.ordering import OrderedMemory, numbered_groups
from lanewise.verify.semantics.problem import BOTH, NEW, OLD, Claim, Input, Problem, UbConditions
from lanewise.verify.symbolic.floats import Floats
from lanewise.verify.symbolic.ieee import FORMATS
from lanewise.verify.symbolic.terms import ALWAYS
from lanewise.verify.verdict import Undecided

_TERMS = 200_000
_NEAR_DEPTH, _FAR_DEPTH = 5, 200  # how far definitions outside the spans are followed
_FAR_INSTRUCTIONS = 3000
_ADDRESS_DEPTH = 40
_MAX_BLOCKS = 100


class RewrittenRegion:
    """A near region takes the values that the new code starts from as its inputs; a far one looks behind them."""

    def __init__(self, function: Function, rewrite: Rewrite, is_near: bool) -> None:
        self.function, self.module, self.rewrite, self.is_near = function, function.module, rewrite, is_near
        self.problem = Problem(function.module.layout, _TERMS, function.attributes)
        self.terms = self.problem.terms
        constants = self.constants = Constants(self.problem, self.module)
        self.old, self.new, self.both = (Instructions(constants, owner) for owner in (OLD, NEW, BOTH))
        self.spanned = {each for span in rewrite.spans for each in span.old}
        self.added = {each for span in rewrite.spans for each in span.new if each not in self.spanned}
        self.removed = self.spanned.difference(*(span.new for span in rewrite.spans))
        self.values: dict[Value, Lanes] = {}
        self.has_cut = self.has_memory = False
        self.ranges = {each.value: each for each in rewrite.assumptions if isinstance(each, InRange)}
        self.computed = {each.value for each in rewrite.assumptions if isinstance(each, Computed)}
        self.starts = {operand for each in self.added for operand in each.operands if not _is_pointer(operand)}
        self.starts.update(rewrite.replacements.values(), self.ranges)
        self.starts.difference_update(self.removed, rewrite.replacements)
        self._places: dict[Instruction, tuple[int, UbConditions]] = {}  # for a key, its `off_path` and its span's UB
        self._ub: list[tuple[Span, UbConditions]] = []

    def state(self) -> Problem:
        """Run both sides, and return what is left to prove."""
        check_operations(self.spanned, self.added)
        for span in self.rewrite.spans:
            self.run_span(span)
        unread = {each.value: each.lanes for each in self.rewrite.assumptions if isinstance(each, UnreadLanes)}
        for key, value in self.rewrite.replacements.items():
            if key.type is not value.type:
                raise Undecided(f"a value of type {key.type} is replaced by one of type {value.type}")
            if key.type is not VOID:
                old, new = self.lanes(key), self.new_lanes(value)
                if ignored := unread.get(key, 0):
                    new = [old[at] if ignored >> at & 1 else lane for at, lane in enumerate(new)]
                off_path, ub = self._places.get(key, (0, {}))
                self.problem.claim_lanes(key, key.type, old, new, off_path, self._with_earlier(key, ub))
        for span in self.rewrite.spans:
            for phi in span.new:
                if phi.op == "phi" and phi in self.added:
                    self._claim_edges(phi, span)
        return self.problem

    def _with_earlier(self, key: Instruction, ub: UbConditions) -> UbConditions:
        """Spans that run before `key` on every path have had no undefined behaviour either."""
        for span, theirs in () if self.is_near else self._ub:
            if span.before.order <= key.order if span.block is key.block else _dominates(span.block, key.parent):
                ub = {off_path: ub.get(off_path, 0) | theirs.get(off_path, 0) for off_path in ub | theirs}
        return ub

    def lanes(self, value: Value, depth: int = 0) -> Lanes:
        """A value of the old code, or a new instruction."""
        known = self.values.get(value)
        if known is None:
            known = self.values[value] = self._evaluate(value, depth)
            if value in self.computed:
                floats = Floats(self.terms, FORMATS[value.type.scalar.text])
                known = self.values[value] = [Lane(floats.quiet(each.value), each.poison) for each in known]
            if value in self.ranges:
                self._assume_range(self.ranges[value], known)
        return known

    def new_lanes(self, value: Value) -> Lanes:
        """What an operand reads once the rewrite is applied."""
        while isinstance(value, Instruction) and self.rewrite.replacements.get(value, value) is not value:
            value = self.rewrite.replacements[value]
        return self.lanes(value)

    def run_span(self, span: Span) -> None:
        old_effects, new_effects = self.effects(span.old), self.effects(span.new)
        if not old_effects and not new_effects:
            return
        self.has_memory = True
        pairs = [(each.first, each.second) for each in self.rewrite.assumptions if isinstance(each, Disjoint)]
        pairs += [
            ((each.bystander,), each.accesses) for each in self.rewrite.assumptions if isinstance(each, Untouched)
        ]
        memory = OrderedMemory(self.problem, numbered_groups(pairs))
        old = Machine(self.old, memory, self.lanes)
        self.run_old(old, span, old_effects)
        memory.restart(old.ub)
        self.run_new(Machine(self.new, memory, self.lanes), new_effects, old)
        memory.finish()

    def effects(self, instructions: Iterable[Instruction]) -> list[Instruction]:
        """Those whose place matters."""
        return [
            each
            for each in instructions
            if (each.op in DIVISIONS or (each.call and may_object(each)) if each.op in COMPUTING else each.op != "phi")
        ]

    def run_old(self, machine: Machine, span: Span, effects: list[Instruction]) -> None:
        passed: dict[Instruction, list[Instruction]] = {}
        for each in self.rewrite.assumptions:
            if isinstance(each, Untouched):
                for access in each.accesses:
                    passed.setdefault(access, []).append(each.bystander)
        acting, keys, reached = set(effects), self.rewrite.replacements, {}
        for it in span.old:
            if it in acting:
                start, reached[it] = len(machine.log), machine.off_path
                self.values[it] = lanes = self._act(machine, it)
                if it in self.ranges:
                    self._assume_range(self.ranges[it], lanes)
                if it.op == "load":
                    self.problem.inputs.append(Input(it, it.type, lanes))
                if it in passed:
                    self._assume_passing(machine, it, passed[it], start)
            if it in keys:
                self._places[it] = machine.off_path, machine.ub
        for fact in (each for each in self.rewrite.assumptions if isinstance(each, Readable)):
            if fact.access in reached:
                self._assume_readable(fact, reached[fact.access], machine.ub)
            elif _runs_with(fact.access, span, self.module):
                self._assume_readable(fact, machine.off_path * (fact.access.order >= span.before.order), machine.ub)
        self._ub.append((span, machine.ub))
        for off_path, conditions in machine.ub.items():  # one span's counterexample must not trip another's
            self.problem.unrealistic |= conditions if len(self.rewrite.spans) > 1 and not off_path else 0

    def run_new(self, machine: Machine, effects: list[Instruction], old: Machine) -> None:
        ub = old.ub
        for it in effects:
            machine.lanes = self.new_lanes if it in self.added else self.lanes
            lanes = self._act(machine, it)
            if it in self.added:
                self.values[it] = lanes
            elif it.op == "load":
                self.problem.claim_lanes(it, it.type, self.values[it], lanes, machine.off_path, ub)
        for cause, conditions, off_path in machine.log:
            self.problem.claim_never(cause, conditions, off_path, ub)
        check_accesses(old.accessed, machine.accessed, self.module)

    def _act(self, machine: Machine, it: Instruction) -> Lanes:
        stays = it not in self.added and it not in self.removed
        if it.op in ("load", "store") or (it.op in MASKED and not stays):
            if not stays or self.problem.layout.is_sized(it.access_type):
                if it.op in MASKED:
                    self.check_masked(it)
                return machine.access(it)
        if not stays and reads_texture(it) and [len(span.old) for span in self.rewrite.spans] == [1]:
            if reads_texture(self.rewrite.spans[0].old[0]):  # so one takes the place of another
                return texture_lanes(self.problem, it, [machine.lanes(each) for each in it.arguments])
        does = None if it.op in COMPUTING else behaviour(it, self.module)
        if does is None or does.is_pure:
            if stays and does:
                if "speculatable" not in self.module.call_attributes(it):
                    machine.undefined(it, self.terms.when(self.terms.unknown(1, "opaque", "a call that moves", it)))
                return self.values[it] if it in self.values else self._outside(it, 0)
            instructions = self.both if stays else machine.instructions
            lanes, ub = instructions.run(it, [machine.lanes(each) for each in it.operands])
            machine.undefined(it, ub)
            return lanes
        if not stays:
            raise Undecided(f"it adds or removes an instruction {it.op}, which is not modelled")
        if it.op in ("load", "store", *MASKED):
            self.problem.doubts.append("an access that is not modelled")
        machine.call(it, does, it)
        if it not in self.values and it.type is not VOID and self.problem.layout.is_sized(it.type):
            return self._input(it)
        return self.values.get(it, ())

    def check_masked(self, access: Instruction) -> None:
        mask = self.new_lanes(access.operands[1 + (access.type is VOID)])
        if any(each.value.op != "const" for each in mask):
            raise Undecided("a mask is not constant")

    def _evaluate(self, value: Value, depth: int) -> Lanes:
        if isinstance(value, Constant):
            return self.constants.lanes(value)
        if not isinstance(value, Instruction):
            return self._input(value)
        if value in self.added:
            if value.op == "phi":
                return self._new_phi(value)
            if value.op not in COMPUTING:
                raise Undecided(f"a new {value.op} is used before it has run")
            return self.new.run(value, [self.new_lanes(each) for each in value.operands])[0]
        if value.op in COMPUTING and (value in self.removed or value in self.rewrite.replacements):
            side = self.old if value in self.removed else self.both
            return side.run(value, [self.lanes(each) for each in value.operands])[0]
        if value in self.spanned and value.op not in COMPUTING and value.op != "phi":
            raise Undecided(f"an old {value.op} is used before it has run")
        return self._outside(value, depth)

    def _outside(self, it: Instruction, depth: int) -> Lanes:
        """An instruction that both sides share."""
        is_pure = it.op in COMPUTING or (it.op == "call" and behaviour(it, self.module).is_pure)
        if not is_pure or not all(self.problem.layout.is_sized(each.type) for each in it.operands):
            return self._input(it)
        if it.op == "getelementptr" and depth >= 0:
            depth = -1  # addresses are followed to their ends, since streams come from their sums
        if depth < 0:
            is_cut = depth < -_ADDRESS_DEPTH or (self.is_near and it.op not in _IN_ADDRESSES)
        elif self.is_near:
            is_cut = it in self.starts or (depth >= _NEAR_DEPTH and it not in self.spanned)
        else:
            size = len(self.spanned) + len(self.added)
            is_cut = depth >= _FAR_DEPTH + size or len(self.values) > _FAR_INSTRUCTIONS + 3 * size
        if is_cut:
            self.has_cut = True
            return self.problem.input(it, it.type, "opaque", ("code far from the rewrite", it))
        deeper = depth - 1 if depth < 0 else depth + (it not in self.spanned)
        lanes, ub = self.both.run(it, [self.lanes(each, deeper) for each in it.operands])
        self._assume_defined(it, ub)
        return lanes

    def _assume_defined(self, value: Value, ub: int) -> None:
        """What a lone span reads has run before it, and without undefined behaviour."""
        if ub and value not in self.spanned:
            if len(self.rewrite.spans) == 1 and all(
                each in self.spanned and each.op != "phi" for each in self.rewrite.replacements
            ):
                self.problem.never |= ub
            else:
                self.problem.unrealistic |= ub

    def _input(self, value: Value) -> Lanes:
        problem = self.problem
        lanes = problem.input(value, value.type)
        if isinstance(value, Argument):
            words: Sequence[str] = value.attributes
        elif isinstance(value, Instruction) and value.op == "alloca":
            count = value.operands[0] if value.operands else None
            is_fixed = problem.layout.is_sized(value.element_type) and (count is None or isinstance(count, ConstInt))
            size = (
                problem.layout.stride(value.element_type) * (count.value if isinstance(count, ConstInt) else 1)
                if is_fixed
                else 0
            )
            words = f"align {value.align}", f"dereferenceable({size})"
        else:
            words = result_attributes(value, self.module) if isinstance(value, Instruction) else ()
        if self.is_near:
            self.has_cut = self.has_cut or bool(words)
            return lanes
        lanes, ub = self.both.attributed(lanes, value.type, words)
        self._assume_defined(value, ub)
        return lanes

    def _held(self, phi: Instruction) -> list[tuple[Value | None, int]]:
        """For each lane of a new phi, an old value and its lane."""
        if phi not in self.rewrite.phi_lanes:
            raise Undecided("the rewrite does not say what a new phi holds")
        held = [(each, at) for each in self.rewrite.phi_lanes[phi] for at in range(each.type.count if each else 1)]
        held = [held[at] for at in self.rewrite.phi_order if at < len(held)] or held
        if len(held) != len(lane_types(self.problem.layout, phi.type)):
            raise Undecided("the rewrite names the wrong number of lanes for a new phi")
        return held

    def _fitted(self, lane: Lane, phi: Instruction) -> Lane:
        """A narrowed phi holds the low bits of the old value."""
        bits = self.problem.layout.bits(phi.type.scalar)
        if bits > lane.value.bits:
            raise Undecided("a new phi is wider than what it holds")
        return Lane(self.terms.extract(lane.value, 0, bits), lane.poison, lane.object)

    def _new_phi(self, phi: Instruction) -> Lanes:
        blank = self.constants.blank(phi.type.scalar, ALWAYS)
        return [self._fitted(self.lanes(value)[at], phi) if value else blank for value, at in self._held(phi)]

    def _claim_edges(self, phi: Instruction, span: Span) -> None:
        for operand, source in zip(phi.operands, phi.targets):
            arriving = self.new.flagged(phi, self.new_lanes(operand))
            for index, (value, at) in enumerate(self._held(phi)):
                if isinstance(value, Instruction) and value.op == "phi" and value.block is span.block:
                    expected = self.old.flagged(value, self.lanes(value.incoming(source)))[at]
                elif isinstance(value, Instruction) and value.block is span.block:
                    raise Undecided("a new phi is said to hold a value that its own block computes")
                elif value:
                    expected = self.lanes(value)[at]
                else:
                    continue
                self.problem.claim(
                    Claim(phi, index, phi.type.scalar, self._fitted(expected, phi), arriving[index], 0, {})
                )

    def _assume_range(self, fact: InRange, lanes: Lanes) -> None:
        terms = self.terms
        for lane in lanes if isinstance(fact.value.type.scalar, IntType) else ():
            outside = terms.make("outside", 1, (lane.value,), (fact.low, fact.high))
            if (
                lane.value.op == "unknown"
                and not lane.value.loose
                and lane.poison & ~terms.fast_math == self._own_poison(lane)
            ):
                self.problem.normaliser.ranges[lane.value] = fact.low, fact.high  # poison hides its bits anyway
                self.problem.never |= terms.when(outside)
            else:
                self.problem.never |= terms.when(terms.binary("and", outside, terms.negation(terms.any(lane.poison))))

    def _own_poison(self, lane: Lane) -> int:
        """The poison of an input that no flag or attribute has added to."""
        return sum(self.terms.when(each) for each in self.terms.members(lane.poison) if each.op == "unknown")

    def _assume_readable(self, fact: Readable, off_path: int, ub: UbConditions) -> None:
        terms, (pointer,) = self.terms, self.lanes(fact.access.pointer)
        assert pointer.object
        start = terms.displace(pointer.value, fact.start)
        broken = terms.when(terms.make("inaccessible", 1, (pointer.object, start), (fact.end - fact.start, 1)))
        broken |= terms.when(terms.make("misaligned", 1, (pointer.value,), fact.align)) if fact.align > 1 else 0
        ub[off_path] = ub.get(off_path, 0) | broken | pointer.poison & ~terms.loose

    def _assume_passing(self, machine: Machine, access: Instruction, calls: list[Instruction], start: int) -> None:
        """What holds for an access holds on either side of the calls that it may pass."""
        stops = sum({machine.stop(call) for call in calls})
        pointers = self.lanes(access.pointer) if access.op in ("load", "store") else ()
        freed = sum({machine.freed_by(call, each.object) for call in calls for each in pointers if each.object})
        for _, conditions, off_path in machine.log[start:]:
            machine.ub[off_path & ~stops] = machine.ub.get(off_path & ~stops, 0) | conditions | freed


_IN_ADDRESSES = frozenset({"getelementptr", "add", "sub", "mul", "shl", "or", "sext", "zext"})


def has_variable_lane(it: Instruction) -> bool:
    return it.op in ("extractelement", "insertelement") and not isinstance(it.operands[-1], Constant)


def _runs_with(access: Instruction, span: Span, module: Module) -> bool:
    """Whether it stands in the span's block, with no barrier between them."""
    first, last = sorted((access.order, (span.old or [span.before])[0].order, span.before.order))[::2]
    between = (it for it in span.block if first <= it.order < last and it not in span.old)
    return access.block is span.block and not any(is_barrier(it, module) for it in between)


def _dominates(first: Block, second: Block) -> bool:
    """False also if the blocks are far apart."""
    seen, pending = {first, second}, [second]
    for block in pending:
        if not block.branches or len(pending) > _MAX_BLOCKS:
            return False
        pending += [each for each in dict.fromkeys(block.predecessors) if each not in seen]
        seen.update(block.predecessors)
    return True


def _is_pointer(value: Value) -> bool:
    return not value.type.bits
