"""What the runs of the old and the new code share, and the claims that they leave to be decided."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lanewise.ir.layout import DataLayout
from lanewise.ir.types import VOID, PointerType, Type
from lanewise.ir.values import Value
from lanewise.verify.algebra.integers import Form
from lanewise.verify.algebra.normaliser import Normaliser
from lanewise.verify.semantics.denormals import FloatEnvironment
from lanewise.verify.semantics.lanes import Lane, Lanes, lane_types
from lanewise.verify.symbolic.terms import Substitution, Term, Terms

OLD, NEW, BOTH = "old", "new", "both"  # who makes a choice

# When the old code has undefined behaviour. Each key is the set of conditions under which some place is not reached.
UbConditions = dict[int, int]
Subject = Value | str


class Claim(NamedTuple):
    """`new` refines `old`, unless a condition in `off_path` or one of the `ub` holds.

    With the type void, the poison of `new` stands for undefined behaviour.
    """

    subject: Subject
    lane: int | None
    type: Type
    old: Lane
    new: Lane
    off_path: int
    ub: UbConditions
    byte: int | None = None  # within the lane of a store
    is_needed: bool = True  # else only its model of memory needs it, and right code may fail it


class Input(NamedTuple):
    """Something that a counterexample shows."""

    subject: Subject
    type: Type
    lanes: Lanes


class Problem:
    def __init__(self, layout: DataLayout, budget: int, attributes: Mapping[str, str]) -> None:
        """`attributes` are those of the old function."""
        self.null_is_valid, self.floats = "null_pointer_is_valid" in attributes, FloatEnvironment.of(attributes)
        self.layout, self.terms = layout, Terms(budget)
        self.normaliser = Normaliser(self.terms)
        self.claims: list[Claim] = []
        self.inputs: list[Input] = []
        self.objects: dict[Term, None] = {}
        self.never = 0  # conditions that are known not to hold
        self.unrealistic = 0  # a proof covers these too, but a counterexample must avoid them
        self.doubts: list[str] = []  # why no counterexample can be trusted
        self.overlaps = 0  # the conditions under which accesses of different streams meet
        self.old_choices = 0
        self._choices = 0

    def input(self, subject: Subject, type: Type, kind: str = "value", name: object = None) -> Lanes:
        """Any value or poison, lane by lane."""
        name = subject if name is None else name
        lanes = [self.unknown_lane(each, kind, (name, at)) for at, each in enumerate(lane_types(self.layout, type))]
        self.inputs.append(Input(subject, type, lanes))
        return lanes

    def unknown_lane(self, type: Type, kind: str, name: object, args: tuple[Term, ...] = ()) -> Lane:
        terms = self.terms
        poison = terms.when(terms.unknown(1, "flag" if kind == "value" else kind, name, "poison", args))
        if not isinstance(type, PointerType):
            return Lane(terms.unknown(type.bits, kind, name, type, args), poison)
        address = terms.unknown(self.layout.bits(type), "address" if kind == "value" else kind, name, type, args)
        return Lane(address, poison, self.object_of(address, "object" if kind == "value" else kind))

    def object_of(self, address: Term, kind: str = "object") -> Term:
        """The object, of any size, that comes with a pointer from outside."""
        object = self.terms.unknown(2 * address.bits, kind, "the object of a pointer", address)
        self.objects[object] = None
        return object

    def mishap(self, name: str, cause: object, object: Term) -> int:
        """Something that may befall an object. A proof allows for it, and a counterexample does without."""
        condition = self.terms.when(self.terms.unknown(1, "flag", name, cause, (object,)))
        self.unrealistic |= condition
        return condition

    def choice(self, owner: str, kind: str, bits: int, origin: object = None) -> Term:
        """A value that the code picks as it runs: once if `kind` is choice, at each use if it is undef."""
        self._choices += 1
        self.old_choices += owner is OLD
        return self.terms.unknown(bits, kind, (owner, self._choices), origin)

    def used(self, owner: str, lane: Lane, kind: str = "undef") -> Lane:
        """What one use of `lane` sees: each undef in it picks again."""
        if not lane.value.loose and not lane.poison & self.terms.loose:
            return lane

        def again(term: Term) -> Term | None:
            is_undef = term.op == "unknown" and term.data.kind == "undef"
            return self.choice(owner, kind, term.bits, term.data.detail) if is_undef else None

        return lane.under(Substitution(self.terms, again, only_loose=True))

    def claim(self, claim: Claim) -> None:
        old, new = claim.old, claim.new
        if old.value is new.value and not new.poison & ~old.poison and old.object is new.object:
            return
        if not self.terms.has_undef:
            self.claims.append(claim)
            return
        for _ in range(1 + new.value.loose):  # only a second look tells undef from a value that was picked once
            self.claims.append(claim._replace(old=self.used(OLD, old), new=self.used(NEW, new)))

    def claim_lanes(
        self, subject: Subject, type: Type, old: Lanes, new: Lanes, off_path: int, ub: UbConditions
    ) -> None:
        for at, each in enumerate(lane_types(self.layout, type)):
            self.claim(Claim(subject, at if len(old) > 1 else None, each, old[at], new[at], off_path, ub))

    def claim_never(
        self, subject: Subject, conditions: int, off_path: int, ub: UbConditions, is_needed: bool = True
    ) -> None:
        if conditions & ~ub.get(off_path, 0):
            true = self.terms.true
            self.claims.append(
                Claim(subject, None, VOID, Lane(true), Lane(true, conditions), off_path, ub, None, is_needed)
            )

    def place(self, pointer: Lane) -> tuple[Form, int]:
        """A pointer that is not poison, as a stream and a constant offset."""
        self.normaliser.facts = pointer.poison
        return self.normaliser.place(pointer.value)
