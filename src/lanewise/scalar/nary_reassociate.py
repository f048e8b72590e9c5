"""The `nary-reassociate` pass: regroups sums, products, minima, maxima and addresses to reuse a dominating value."""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from lanewise.analysis.evolution.addresses import Addresses, add_sums
from lanewise.cost.targets.interface import AddressMode
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.operations import POISON_FLAGS
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.types import IntType, PointerType, StructType, Type, array, integer, member
from lanewise.ir.values import ConstInt, Global, Value
from lanewise.scalar.forms import Forms, Join, as_join
from lanewise.scalar.poison import PoisonSources, terms_of_reuse
from lanewise.session import Session

_MAX_CANDIDATES = 8  # the latest values of one form, which are the likeliest to dominate
_ACCESSES = frozenset({"load", "store", "ordered.load", "ordered.store"})


class Reassociation(NamedTuple):
    """A root is a value of the form `wanted`, joined with `rest`."""

    kind: str
    wanted: Hashable
    rest: Value
    stepped: Type | None = None  # for an address: what `rest` counts
    extension: str = ""  # and how it reaches the width of an index


def run(session: Session) -> None:
    if any(_may_regroup(each) for block in session.function.blocks for each in block):
        _Reassociation(session).run()


def _may_regroup(root: Instruction) -> bool:
    if root.op == "getelementptr":
        return isinstance(root.type, PointerType) and any(map(_sole_sum, root.operands[1:]))
    join = as_join(root)
    return join is not None and (_feeds_only(join.left, join, root) or _feeds_only(join.right, join, root))


def _feeds_only(inner: Value, join: Join, root: Instruction) -> bool:
    """Whether `inner` is the same operation as `root`, and goes when `root` does."""
    if not isinstance(inner, Instruction) or len(inner.users) > 2 or inner.block is not root.block:
        return False
    test = root.operands[0] if root.op == "select" else None
    is_sole = all(each is root or (each is test and len(each.users) == 1) for each in inner.users)
    return is_sole and join.left is not join.right and (found := as_join(inner)) is not None and found.op == join.op


def _sole_sum(index: Value) -> tuple[Join, str] | None:
    """The sum that an index is, and the extension around it, if the address is their only user."""
    extension = ""
    if isinstance(index, Instruction) and index.op in ("sext", "zext") and index.has_one_use:
        index, extension = index.operands[0], index.op
    join = as_join(index) if isinstance(index, Instruction) and index.has_one_use else None
    return (join, extension) if join and join.op == "add" else None


class _Reassociation:
    def __init__(self, session: Session) -> None:
        self.session, self.layout, self.target = session, session.layout, session.target
        self.loops = session.analyses.loops
        self.dominators = self.loops.dominators
        self.forms, self.addresses = Forms(), Addresses(session.layout)
        self.computed: dict[Hashable, list[Instruction]] = {}
        # On a CPU, strength reduction rebuilds these from their flags, and regrouping may lengthen a carried chain.
        self.is_cpu = self.target.architecture in ("x86", "aarch64")
        self.steering = self._steering_loops() if self.is_cpu else set()

    def run(self) -> None:
        """Each rewrite leaves fewer instructions, so looking again at its neighbours comes to an end."""
        for instruction in [each for block in self.dominators.order for each in block]:
            self._remember(instruction)
            pending = deque([instruction])
            while pending:
                root = pending.popleft()
                if root.block in self.dominators.rank and root.users and root not in self.steering:
                    pending += self._reuse(root) if _may_regroup(root) else ()

    def _remember(self, value: Instruction) -> None:
        if value.op == "getelementptr" and isinstance(value.type, PointerType):
            address = self.addresses.of(value)
            self.computed.setdefault((address.stream, address.offset), []).append(value)
        elif join := as_join(value):
            self.computed.setdefault(self.forms.of(join.op, value), []).append(value)

    def _reuse(self, root: Instruction) -> list[Instruction]:
        """Rebuild `root` on a dominating value. Returns the instructions that are worth another look."""
        for regrouping in self._of_address(root) if root.op == "getelementptr" else self._of_join(root):
            for reused in reversed(self.computed.get(regrouping.wanted, [])[-_MAX_CANDIDATES:]):
                if self._is_at_hand(reused, root):
                    terms = terms_of_reuse(reused, root, self.dominators)
                    if terms and self.steering.isdisjoint(terms.flagged):
                        return self._commit(root, regrouping, reused, terms)
        return []

    def _of_join(self, root: Instruction) -> Iterator[Reassociation]:
        """(a op b) op c  ->  (a op c) op b"""
        join = as_join(root)
        assert join is not None
        for inner, outer in ((join.left, join.right), (join.right, join.left)):
            if _feeds_only(inner, join, root) and (parts := as_join(inner)):
                yield Reassociation(join.op, self.forms.joined(join.op, parts.left, outer), parts.right)
                yield Reassociation(join.op, self.forms.joined(join.op, parts.right, outer), parts.left)

    def _of_address(self, root: Instruction) -> Iterator[Reassociation]:
        """&p[i + j]  ->  &(&p[i])[j]

        `Addresses` splits an extended sum only where it cannot wrap; elsewhere no address has the wanted form.
        """
        if not self.layout.is_sized(root.element_type) or self._folds_into_accesses(root):
            return
        address, bits = self.addresses.of(root), self.layout.index_bits(root.type)
        for index, stepped in _steps(root):
            if stepped and (found := _sole_sum(index)) and index.type.bits <= bits:
                join, extension = found[0], found[1] or "sext" * (index.type.bits < bits)
                for rest in (join.right, join.left):
                    step = self.addresses.sum(rest, extension)
                    terms, offset = add_sums((address.terms, address.offset), step, -self.layout.stride(stepped))
                    wanted = (address.base, frozenset(terms.items())), offset
                    yield Reassociation("address", wanted, rest, stepped, extension)

    def _folds_into_accesses(self, address: Instruction) -> bool:
        """Whether every user is an access that computes the address for free."""
        scales, offset = [], 0
        outer: Type = array(address.element_type, 0)
        for index, stepped in _steps(address):
            if isinstance(outer, StructType):
                assert isinstance(index, ConstInt)
                offset, outer = offset + self.layout.field_offset(outer, index.value), outer.fields[index.value]
            elif stepped:
                offset += index.signed * self.layout.stride(stepped) if isinstance(index, ConstInt) else 0
                scales += [] if isinstance(index, ConstInt) else [self.layout.stride(stepped)]
                outer = stepped
        is_global = isinstance(address.operands[0], Global)
        mode = AddressMode(is_global, not is_global, sum(scales), offset)
        assert isinstance(address.type, PointerType)
        return len(scales) < 2 and all(
            user.op in _ACCESSES
            and user.pointer is address
            and self.target.folds_address(mode, user.access_type, address.type.space)
            for user in address.users
        )

    def _is_at_hand(self, reused: Instruction, root: Instruction) -> bool:
        if not reused.block or reused is root or not self.dominators.available(reused, root):
            return False
        if reused in root.operands or all(each in root.operands or each is root for each in reused.users or [None]):
            return False  # it is, or lives only for, the very part that was to go
        return not self.is_cpu or root.block not in self.loops.innermost or reused.block is root.block

    def _commit(
        self, root: Instruction, regrouping: Reassociation, reused: Instruction, terms: PoisonSources
    ) -> list[Instruction]:
        plain = {each: each.copy() for each in terms.flagged}
        for old, new in plain.items():
            new.name, new.flags = old.name, old.flags - POISON_FLAGS
            new.op = "add" if "disjoint" in old.flags else old.op  # it was a sum only by its flag
            new.operands = [plain.get(each, each) if isinstance(each, Instruction) else each for each in old.operands]
        build, base, rest = Builder(root), plain.get(reused, reused), regrouping.rest
        if regrouping.stepped:
            index = _index(build, rest, regrouping.extension, self.layout.index_bits(root.type))
            new = build.add(Instruction("getelementptr", root.type, (base, index), element_type=regrouping.stepped))
        else:
            new = build.operation(regrouping.kind, base, rest)
        changes = {**{old: [twin] for old, twin in plain.items()}, root: build.made}
        changes |= {each: [each] for each in terms.accesses}  # they stay, but the checker has to see them
        in_order = sorted(changes, key=lambda each: (self.dominators.rank[each.parent], each.order))
        changes = {each: changes[each] for each in in_order}
        rewrite = Rewrite.scattered(f"{regrouping.kind}-reused", changes, {**plain, root: new})
        inputs = _inputs(root)
        if not self.session.commit(rewrite):
            return []
        if plain:  # what was known of addresses may have rested on the flags
            self.addresses = Addresses(self.layout)
        for each in (*plain.values(), new):
            self._remember(each)
        return [
            new,
            *(user for each in inputs if each.block and len(each.users) <= 2 for user in _users_through_casts(each)),
        ]

    def _steering_loops(self) -> set[Instruction]:
        """The addresses within loops, and the arithmetic there that feeds an address or a phi."""
        inside = self.loops.innermost
        pending = [each for block in inside for each in block if each.op in ("phi", "getelementptr")]
        found = set(pending)
        for user in pending:
            for operand in user.operands:
                if isinstance(operand, Instruction) and operand not in found and operand.block in inside:
                    if isinstance(operand.type, IntType):
                        found.add(operand)
                        pending.append(operand)
        return found


def _steps(address: Instruction) -> Iterator[tuple[Value, Type | None]]:
    """Each index, and the type that it counts; None for a struct's field."""
    outer: Type = array(address.element_type, 0)
    for index in address.operands[1:]:
        inner = member(outer, index.value if isinstance(index, ConstInt) else 0)
        yield index, None if isinstance(outer, StructType) else inner
        outer = inner


def _index(build: Builder, value: Value, extension: str, bits: int) -> Value:
    """A getelementptr extends a narrow index by its sign."""
    return build.cast("zext", value, integer(bits)) if extension == "zext" else value


def _inputs(root: Instruction) -> list[Instruction]:
    """What may lose a user when `root` goes: its operands, three deep."""
    found, level = [], [root]
    for _ in range(3):
        level = [
            operand
            for each in level
            if each.op != "phi"
            for operand in each.operands
            if isinstance(operand, Instruction)
        ]
        found += level
    return list(dict.fromkeys(found))


def _users_through_casts(value: Instruction) -> Iterator[Instruction]:
    for user in value.users:
        yield from user.users if user.op in ("sext", "zext") and user.has_one_use else (user,)
