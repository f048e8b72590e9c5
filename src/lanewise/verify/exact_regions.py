"""A rewrite's spans on the exact model of memory, which can also show a counterexample."""

from itertools import product

from lanewise.ir.function import Instruction
from lanewise.ir.rewrite import Disjoint, Span, Untouched
from lanewise.verify.algebra.integers import Form
from lanewise.verify.regions import Region, has_variable_lane
from lanewise.verify.semantics.calls import claim_same_calls
from lanewise.verify.semantics.machine import Machine, Piece
from lanewise.verify.semantics.memory import ExactMemory, Heap, claim_no_new_bytes, claim_same_memory

Run = tuple[Form, int, int, int]  # a stream, an offset, a size, and the bits of an address


class ExactRegion(Region):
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
                self._assume_disjoint(each, before)
        self.run_new(new, new_effects, old.hazards)
        claim_same_calls(before, after, (lambda call: (), lambda call: ()), old.hazards)
        claim_same_memory(before, after, None, old.away, old.hazards)
        claim_no_new_bytes(before, after, old.away, old.hazards)

    def check_masked(self, access: Instruction) -> None:
        """Any mask will do."""

    def _assume_disjoint(self, fact: Disjoint, memory: ExactMemory) -> None:
        terms = self.terms
        if any(each.op not in ("load", "store") for each in (*fact.first, *fact.second)):
            self.problem.doubts.append("an assumption about an access that is not modelled")
        for ones, others in (fact.first, fact.second), (fact.second, fact.first):
            written = _runs([piece for each in ones if each.op == "store" for piece in memory.accessed.get(each, ())])
            touched = _runs([piece for each in others for piece in memory.accessed.get(each, ())])
            for first, second in product(written, touched):
                if first[3] == second[3]:
                    distance = terms.binary(
                        "sub", *(memory.heap.address(*each[:2], each[3]) for each in (first, second))
                    )
                    apart = terms.make("outside", 1, (distance,), (1 - first[2], second[2] - 1))
                    self.problem.never |= terms.when(terms.negation(apart))


def _runs(pieces: list[Piece]) -> list[Run]:
    """The same bytes, with neighbours joined."""
    runs: list[Run] = []
    for piece in sorted(pieces, key=lambda each: (each.stream.id, each.offset)):
        if runs and runs[-1][0] is piece.stream and piece.offset <= runs[-1][1] + runs[-1][2]:
            stream, offset, size, bits = runs[-1]
            runs[-1] = stream, offset, max(size, piece.offset + piece.size - offset), bits
        else:
            runs.append((piece.stream, piece.offset, piece.size, piece.object.bits // 2))
    return runs
