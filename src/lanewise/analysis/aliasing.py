"""Whether two accesses can touch the same byte."""

from typing import NamedTuple

from lanewise.analysis.evolution.addresses import Address, Addresses, Stream
from lanewise.analysis.tbaa import TypeAliasing
from lanewise.ir.function import Function, Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.values import Argument, ConstOffset, Global, Local, Value

SCOPE_DECLARATION = "llvm.experimental.noalias.scope.decl"
_MAX_OBJECTS, _MAX_USES = 8, 2000


class Place(NamedTuple):
    """All that aliasing knows of an access, but for its constant offset and size."""

    stream: Stream
    tbaa: str = ""
    scopes: str = ""
    noalias: str = ""
    group: str = ""


class Aliasing:
    def __init__(self, function: Function, addresses: Addresses | None = None) -> None:
        self.function, self.module, self.layout = function, function.module, function.module.layout
        self.addresses = addresses or Addresses(self.layout)
        self.types = TypeAliasing(self.module)
        self._objects: dict[Value, tuple[Value, ...] | None] = {}
        self._escapes: dict[Value, bool] = {}
        self._places: dict[tuple[Place, Place], str | None] = {}

    def address(self, access: Instruction) -> Address:
        return self.addresses.of(access.pointer)

    def place(self, access: Instruction, pointer: Value | None = None) -> Place:
        tags = access.metadata
        stream = self.addresses.of(pointer or access.pointer).stream
        return Place(stream, *[tags.get(kind, "") for kind in ("tbaa", "alias.scope", "noalias", GROUP)])

    def apart(self, first: Instruction, second: Instruction) -> str | None:
        """Why two loads or stores share no byte: "offsets" or a `Disjoint` reason. None if they may."""
        one, other = self.address(first), self.address(second)
        if one.stream != other.stream:
            return self.places_apart(self.place(first), self.place(second))
        if not self.layout.is_sized(first.access_type) or not self.layout.is_sized(second.access_type):
            return None
        sizes = self.layout.store_size(first.access_type), self.layout.store_size(second.access_type)
        distance = (other.offset - one.offset + sizes[1] - 1) % (1 << self.layout.index_bits(first.pointer.type))
        return "offsets" if distance >= sizes[0] + sizes[1] - 1 else None

    def places_apart(self, first: Place, second: Place) -> str | None:
        """Why accesses at two places share no byte, whatever their offsets, if one of them writes."""
        if (first, second) not in self._places:
            self._places[first, second] = self._reason(first, second)
        return self._places[first, second]

    def is_unseen(self, stored: Place, loaded: Place) -> bool:
        """Whether a run-time check shows that loads at one place read nothing that was stored at another before."""
        return loaded.group in self.function.groups_unseen.get(stored.group, ())

    def _reason(self, first: Place, second: Place) -> str | None:
        ones, others = self.objects(first.stream[0]), self.objects(second.stream[0])
        if ones and others and all(self._distinct(one, other) for one in ones for other in others):
            return "noalias" if any(isinstance(each, Argument) for each in ones + others) else "objects"
        if self.is_constant(first.stream[0]) or self.is_constant(second.stream[0]):
            return "constant"
        if first.tbaa and second.tbaa and self.types.apart(first.tbaa, second.tbaa):
            return "tbaa"
        if self._out_of_scope(first.scopes, second.noalias) or self._out_of_scope(second.scopes, first.noalias):
            return "scopes"
        return "guard" if second.group in self.function.groups_apart.get(first.group, ()) else None

    def domains(self, scopes: str) -> set[str]:
        """Those of a list of alias scopes."""
        operands = self.module.metadata_operands
        return {domain for scope in operands(scopes) for domain in operands(scope)[1:2]}

    def objects(self, base: Value) -> tuple[Value, ...] | None:
        """The values that `base` may be derived from, through offsets, phis and selects. None if too many."""
        if base not in self._objects:
            found: list[Value] = []
            seen, pending = {base}, [base]
            while pending and len(seen) < 8 * _MAX_OBJECTS:
                value = pending.pop()
                if isinstance(value, Instruction) and value.op in ("getelementptr", "phi", "select"):
                    sources = value.operands[value.op == "select" : 1 if value.op == "getelementptr" else None]
                    for source in (self.addresses.of(each).base for each in sources):
                        if source not in seen:
                            seen.add(source)
                            pending.append(source)
                else:
                    found.append(value.base if isinstance(value, ConstOffset) else value)
            self._objects[base] = tuple(found) if not pending and len(found) <= _MAX_OBJECTS else None
        return self._objects[base]

    def is_constant(self, base: Value) -> bool:
        variable = self.module.variable(base.text) if isinstance(base, Global) else None
        return bool(variable and variable.constant)

    def is_private(self, base: Value) -> bool:
        """Whether a call can reach this memory only through an argument that is derived from it."""
        objects = self.objects(base)
        return bool(objects) and all(_is_own(each) and not self._escaped(each) for each in objects or ())

    def _distinct(self, first: Value, second: Value) -> bool:
        if first is second:
            return False
        for one, other in (first, second), (second, first):
            if _is_own(one):
                if _is_own(other) or isinstance(other, (Argument, Global)):
                    return True
                if other.op in ("load", "call", "invoke") and not self._escaped(one):
                    return True
        return all(isinstance(each, Global) and self.module.variable(each.text) for each in (first, second))

    def _escaped(self, root: Value) -> bool:
        """Whether memory or a callee may come to hold a pointer that is derived from `root`."""
        if root not in self._escapes:
            assert isinstance(root, Local)
            seen, pending, escaped = {root}, [root], False
            while pending and not escaped:
                value = pending.pop()
                for user in value.users:
                    if user.op not in ("getelementptr", "phi", "select"):
                        escaped = escaped or not self._only_accesses(user, value)
                    elif user not in seen:
                        seen.add(user)
                        pending.append(user)
                escaped = escaped or len(seen) > _MAX_USES
            self._escapes[root] = escaped
        return self._escapes[root]

    def _only_accesses(self, user: Instruction, pointer: Value) -> bool:
        if user.op in ("store", "masked.store"):
            return user.operands[0] is not pointer
        if user.op == "call" and user.call:
            if user.callee.startswith(("llvm.lifetime.", "llvm.memcpy.", "llvm.memmove.", "llvm.memset.")):
                return True
            passed = [words for each, words in zip(user.operands, user.call.arguments) if each is pointer]
            return len(passed) == user.operands.count(pointer) and all("captures(none)" in words for words in passed)
        return user.op in ("load", "masked.load", "icmp")

    def _out_of_scope(self, scopes: str, noalias: str) -> bool:
        """In some domain, each of one access's scopes is among those that the other stays out of."""
        if not scopes or not noalias:
            return False
        excluded = set(self.module.metadata_operands(noalias))
        domains: dict[str, bool] = {}
        for scope in self.module.metadata_operands(scopes):
            if len(operands := self.module.metadata_operands(scope)) > 1:
                domains[operands[1]] = domains.get(operands[1], True) and scope in excluded
        return any(domains.values())


def _is_own(value: Value) -> bool:
    """Whether `value` starts an object that no pointer from before it may access."""
    if isinstance(value, Argument):
        return any(word == "noalias" or word.startswith("byval") for word in value.attributes)
    if isinstance(value, Instruction):
        return value.op == "alloca" or bool(value.call and "noalias" in value.call.prefix)
    return False
