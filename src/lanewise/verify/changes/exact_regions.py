"""A rewrite's spans on the exact model of memory, which can also show a counterexample."""

from itertools import product

from lanewise.ir.function import Instruction
from lanewise.ir.rewrite import Disjoint, Span, Untouched
from lanewise.verify.changes.regions import RewrittenRegion, has_variable_lane
from lanewise.verify.semantics.calls import claim_same_calls
from lanewise.verify.semantics.machine import Machine, Piece
from lanewise.verify.semantics.memory import ExactMemory, Heap, claim_no_new_bytes, claim_same_memory


class ExactRegion(RewrittenRegion):
    def run_span(self, span: Span) -> None:
        old_effects, new_effects = self.effects(span.old), self.effects(span.new)
        heap = Heap(self.problem, after_calls="byte", name=span.before)
        before, after = ExactMemory(heap), ExactMemory(heap)
        for each in self.rewrite.assumptions:
            if isinstance(each, Untouched):
                for access in each.accesses:
                    before.untouched.setdefault(access, []).append(each.bystander)
        old, new = Machine(self.old, before, self.lanes), Machine(self.new, after, self.lanes)
        if any(map(has_variable_lane, span.old)):
            new.enumerated = self.added
        self.run_old(old, span, old_effects)
        for each in self.rewrite.assumptions:
            if isinstance(each, Disjoint):
                assume_disjoint(each, before)
        self.run_new(new, new_effects, old)
        claim_same_calls(before, after, (lambda call: (), lambda call: ()), old.ub)
        claim_same_memory(before, after, None, old.off_path, old.ub)
        claim_no_new_bytes(before, after, old.off_path, old.ub)

    def check_masked(self, access: Instruction) -> None:
        """Any mask will do."""


def assume_disjoint(fact: Disjoint, memory: ExactMemory) -> None:
    """It holds for the accesses that happen."""
    heap, terms = memory.heap, memory.heap.terms
    if any(each.op not in ("load", "store") for each in (*fact.first, *fact.second)):
        heap.problem.doubts.append("an assumption about an access that is not modelled")
    for ones, others in (fact.first, fact.second), (fact.second, fact.first):
        written = _runs([piece for each in ones if each.op == "store" for piece in memory.accessed.get(each, ())])
        touched = _runs([piece for each in others for piece in memory.accessed.get(each, ())])
        for first, second in product(written, touched):
            if (bits := first.object.bits // 2) == second.object.bits // 2:
                distance = terms.binary(
                    "sub", *(heap.address(each.stream, each.offset, bits) for each in (first, second))
                )
                apart = terms.make("outside", 1, (distance,), (1 - first.size, second.size - 1))
                heap.problem.never |= terms.when(
                    terms.negation(terms.some([apart, terms.any(first.guard | second.guard)]))
                )


def _runs(pieces: list[Piece]) -> list[Piece]:
    """The same bytes, with neighbours joined."""
    runs: list[Piece] = []
    for piece in sorted(pieces, key=lambda each: (each.stream.id, each.guard, each.offset)):
        last = runs[-1] if runs else None
        if (
            last
            and last.stream is piece.stream
            and last.guard == piece.guard
            and piece.offset <= last.offset + last.size
        ):
            runs[-1] = last._replace(size=max(last.size, piece.offset + piece.size - last.offset))
        else:
            runs.append(piece)
    return runs
