"""Which objects a pointer may point into, whether they escape, and how large they are."""

from __future__ import annotations

from lanewise.ir.builder import Builder
from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import I64
from lanewise.ir.values import Argument, ConstInt, ConstOffset, Global, Local, Value, const_int

PAGE = 4096  # a gap between two accesses that is any longer might hold a protected page
_DERIVING = ("getelementptr", "phi", "select")
_KEEP_NO_POINTER = ("llvm.lifetime.", "llvm.memcpy.", "llvm.memmove.", "llvm.memset.")
Extent = tuple[Value, Value]  # bytes from the pointer to the first byte, and to the end of the last; detached code


class Objects:
    def __init__(self, function: Function) -> None:
        self.function, self.module = function, function.module
        self._roots: dict[Value, frozenset[Value]] = {}
        self._escapes: dict[Value, bool] = {}

    def roots(self, pointer: Value) -> frozenset[Value]:
        """The values that it is derived from by offsets and choices alone."""
        while isinstance(pointer, Instruction) and pointer.op == "getelementptr" and pointer.operands[0] is not pointer:
            pointer = pointer.operands[0]
        if pointer not in self._roots:
            reached, found = [pointer], set[Value]()
            seen = {pointer}
            for value in reached:
                if isinstance(value, Instruction) and value.op in _DERIVING:
                    sources = {"getelementptr": value.operands[:1], "select": value.operands[1:]}
                    new = [each for each in sources.get(value.op, value.operands) if each not in seen]
                    reached += new
                    seen.update(new)
                else:
                    found.add(value.base if isinstance(value, ConstOffset) else value)
            self._roots[pointer] = frozenset(found)
        return self._roots[pointer]

    def are_distinct(self, first: Value, second: Value) -> bool:
        """Of two roots: whether no byte is written through one and accessed through the other."""
        if first is second:
            return False
        if self.is_variable(first) and self.is_variable(second):
            return True
        return any(
            is_fresh(one)
            and (
                is_fresh(other)
                or isinstance(other, (Argument, Global))
                or (other.op in ("load", "call", "invoke") and not self.escapes(one))
            )
            for one, other in ((first, second), (second, first))
        )

    def is_variable(self, root: Value) -> bool:
        return isinstance(root, Global) and self.module.variable(root.text) is not None

    def is_constant(self, root: Value) -> bool:
        variable = self.module.variable(root.text) if isinstance(root, Global) else None
        return variable is not None and variable.constant

    def escapes(self, root: Value) -> bool:
        """Whether anything but accesses and comparisons may come to see a pointer that is derived from it."""
        if root not in self._escapes:
            assert isinstance(root, Local)
            derived, seen, kept = [root], {root}, False
            for value in derived:
                new = [user for user in value.users if user.op in _DERIVING and user not in seen]
                derived += new
                seen.update(new)
                kept = kept or any(user.op not in _DERIVING and _may_keep(user, value) for user in value.users)
            self._escapes[root] = kept
        return self._escapes[root]

    def extent(self, root: Value) -> Extent | None:
        """Bytes that can be read through it, wherever it is in scope."""
        if root in (arrays := described_arrays(self.function)):
            return arrays[root]
        if call := numba_allocation(root):
            return const_int(I64, 0), call.operands[0]
        size, _ = self.declared(root)
        return (const_int(I64, 0), const_int(I64, size)) if size else None

    def declared(self, root: Value) -> tuple[int, int]:
        """The size and the alignment that its declaration gives."""
        layout = self.module.layout
        if isinstance(root, Argument):
            sizes = [int(word[16:-1]) for word in root.attributes if word.startswith("dereferenceable(")]
            return max(sizes, default=0), max([int(it[6:]) for it in root.attributes if it[:6] == "align "], default=1)
        if isinstance(root, Global) and (variable := self.module.variable(root.text)):
            is_whole = variable.exact and layout.is_sized(variable.type)
            return layout.store_size(variable.type) if is_whole else 0, variable.align or 1
        if isinstance(root, Instruction) and root.op == "alloca" and layout.is_sized(root.element_type):
            count = root.operands[0] if root.operands else const_int(I64, 1)
            return layout.stride(root.element_type) * (count.value if isinstance(count, ConstInt) else 0), root.align
        return 0, 1


def is_fresh(root: Value) -> bool:
    """Whether the IR says that no pointer from before it may be used for its object."""
    if isinstance(root, Argument):
        return "noalias" in root.attributes or any(word.startswith("byval") for word in root.attributes)
    return isinstance(root, Instruction) and (root.op == "alloca" or bool(root.call and "noalias" in root.call.prefix))


def _may_keep(user: Instruction, pointer: Value) -> bool:
    if user.op in ("store", "masked.store"):
        return user.operands[0] is pointer
    if user.op != "call" or not user.call:
        return user.op not in ("load", "masked.load", "icmp")
    words = [*user.call.arguments, *[()] * len(user.operands)]
    captures = any(each is pointer and "captures(none)" not in said for each, said in zip(user.operands, words))
    return captures and not user.callee.startswith(_KEEP_NO_POINTER)


def numba_allocation(data: Value) -> Instruction | None:
    """Trusted: Numba's allocators return a record that holds, in its fourth word, a pointer to new memory."""
    match data:
        case Instruction(
            op="load",
            operands=[Instruction(op="getelementptr", operands=[Instruction() as call, ConstInt(value=24)]) as field],
        ):
            if call.callee in ("NRT_MemInfo_alloc", "NRT_MemInfo_alloc_aligned") and field.element_type.bits == 8:
                return call
    return None


def described_arrays(function: Function) -> dict[Value, Extent]:
    """Trusted: the attribute that gives the item size, shape and strides behind each data pointer."""
    found: dict[Value, Extent] = {}
    for entry in filter(None, function.attributes.get("lanewise-arrays", "").split(";")):
        data, size, shape, strides = (
            [function.arguments[int(at)] for at in each.split(":")] for each in entry.split(",")[1:]
        )
        found[data[0]] = _array_extent(size[0], shape, strides)
    return found


def _array_extent(size: Value, shape: list[Argument], strides: list[Argument]) -> Extent:
    build, zero = Builder(), const_int(I64, 0)
    below: Value = zero
    above = size
    for length, stride in zip(shape, strides):
        reach = build.operation("mul", build.operation("usub.sat", length, const_int(I64, 1)), stride)
        below = build.operation("add", below, build.operation("smin", reach, zero))
        above = build.operation("add", above, build.operation("smax", reach, zero))
    for length in shape:
        above = build.select(build.compare("eq", length, zero), below, above)
    return below, above
