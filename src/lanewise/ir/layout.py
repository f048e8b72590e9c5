"""Sizes, alignments and offsets, from a module's data layout string."""

from functools import cache

from lanewise.ir.types import ArrayType, FloatType, IntType, PointerType, StructType, Type, VectorType


class DataLayout:
    """
    >>> from lanewise.ir.types import I8, I64, struct
    >>> DataLayout("e-i64:64").field_offset(struct((I8, I64), False, ""), 1)
    8
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.big_endian = False
        self.non_integral: set[int] = set()  # address spaces whose pointers are not plain integers
        self._pointers = {0: (64, 8, 64)}  # bits, alignment, index bits
        self._alignments = {"i": {1: 1, 8: 1, 16: 2, 32: 4, 64: 4}, "f": {}, "v": {}}
        self._structs: dict[StructType, tuple[list[int], int]] = {}
        for name in ("is_sized", "store_size", "stride", "is_dense", "alignment", "index_bits"):
            setattr(self, name, cache(getattr(self, name)))  # which also keeps shared members from being walked again
        for entry in filter(None, text.split("-")):
            head, *numbers = entry.split(":")
            if head == "E":
                self.big_endian = True
            elif head == "ni":
                self.non_integral = set(map(int, numbers))
            elif head[0] == "p":
                bits, align = int(numbers[0]), int(numbers[1]) // 8
                space = int(head.lstrip("pue") or 0)
                self._pointers[space] = (bits, align, int(numbers[3]) if len(numbers) > 3 else bits)
            elif head[0] in "ifv":
                self._alignments[head[0]][int(head[1:])] = int(numbers[0]) // 8

    def agrees_with(self, other: "DataLayout") -> bool:
        """Whether both lay out every type alike."""
        mine = self.big_endian, self.non_integral, self._pointers, self._alignments
        return mine == (other.big_endian, other.non_integral, other._pointers, other._alignments)

    def _pointer(self, type: Type) -> tuple[int, int, int]:
        return self._pointers.get(type.space if isinstance(type, PointerType) else 0, self._pointers[0])

    def index_bits(self, type: Type) -> int:
        """The width in which offsets from a pointer of `type` are computed."""
        return self._pointer(type.scalar)[2]

    def bits(self, type: Type) -> int:
        """The bits of a scalar or a vector, pointers included; 0 for other types."""
        return self._pointer(type.scalar)[0] * type.count if isinstance(type.scalar, PointerType) else type.bits

    def is_sized(self, type: Type) -> bool:
        """Whether the size is a known constant, which the methods below need."""
        if isinstance(type, StructType):
            return all(map(self.is_sized, type.fields))
        return self.is_sized(type.element) if isinstance(type, ArrayType) else self.bits(type) > 0

    def store_size(self, type: Type) -> int:
        """The bytes that a store of `type` writes."""
        if isinstance(type, StructType):
            return self._struct(type)[1]
        if isinstance(type, ArrayType):
            return type.length * self.stride(type.element)
        return (self.bits(type) + 7) // 8

    def stride(self, type: Type) -> int:
        """The bytes from one array element to the next."""
        return _round_up(self.store_size(type), self.alignment(type))

    def is_dense(self, type: Type) -> bool:
        """Whether an array of the scalar `type` has the same bytes as a vector of it."""
        return self.bits(type) == 8 * self.stride(type) > 0

    def alignment(self, type: Type) -> int:
        if isinstance(type, PointerType):
            return self._pointer(type)[1]
        if isinstance(type, IntType):
            known = self._alignments["i"]
            return known[min((bits for bits in known if bits >= type.bits), default=max(known))]
        if isinstance(type, (FloatType, VectorType)):
            listed = self._alignments["f" if isinstance(type, FloatType) else "v"].get(self.bits(type))
            return listed or 1 << (self.store_size(type) - 1).bit_length()
        if isinstance(type, ArrayType):
            return self.alignment(type.element)
        if isinstance(type, StructType) and not type.packed:
            return max(map(self.alignment, type.fields), default=1)
        return 1

    def field_offset(self, type: StructType, index: int) -> int:
        return self._struct(type)[0][index]

    def _struct(self, type: StructType) -> tuple[list[int], int]:
        if type not in self._structs:
            offsets, end = [], 0
            for field in type.fields:
                offsets.append(end if type.packed else _round_up(end, self.alignment(field)))
                end = offsets[-1] + self.stride(field)
            self._structs[type] = offsets, _round_up(end, self.alignment(type))
        return self._structs[type]


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def alignment_at(alignment: int, offset: int) -> int:
    """The alignment known `offset` bytes from an address with `alignment`."""
    return min(alignment, offset & -offset) if offset else alignment
