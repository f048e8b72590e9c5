"""What a front end knows of the arrays behind a function's arguments, and the extent of any object.

String attributes of the function carry it, by argument position:

    "lanewise-arrays"="pos,6,5,7:8,9:10;..."   name, data, item size, shape, strides in bytes
    "lanewise-likely"="8=3,10=8"               values that integer arguments are expected to have
    "lanewise-fallback"="f.stock"              a function with the same parameters and meaning

The function accesses nothing through an array's data pointer but that array's elements.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from lanewise.ir.builder import Builder
from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import I64
from lanewise.ir.values import Argument, Global, Value, const_int

ARRAYS, LIKELY, FALLBACK = "lanewise-arrays", "lanewise-likely", "lanewise-fallback"
# Numba's allocators return a record that holds the data pointer at this offset. Their first argument is the size.
RUNTIME_ALLOCATORS = frozenset({"NRT_MemInfo_alloc", "NRT_MemInfo_alloc_aligned"})
DATA_OFFSET = 24
ACQUIRE, RELEASE = "NRT_incref", "NRT_decref"  # they count the references to such a record


class Array(NamedTuple):
    """Each field but the name is the position of an argument."""

    name: str
    data: int
    item_size: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def spell_arrays(arrays: Iterable[Array]) -> str:
    return ";".join(
        f"{each.name},{each.data},{each.item_size},{':'.join(map(str, each.shape))},{':'.join(map(str, each.strides))}"
        for each in arrays
    )


def spell_pairs(pairs: Iterable[tuple[object, int]]) -> str:
    return ",".join(f"{key}={value}" for key, value in pairs)


def declared_arrays(attributes: Mapping[str, str]) -> list[Array]:
    found = []
    for entry in filter(None, attributes.get(ARRAYS, "").split(";")):
        name, data, item_size, *lists = entry.split(",")
        shape, strides = (tuple(map(int, each.split(":"))) for each in lists)
        found.append(Array(name, int(data), int(item_size), shape, strides))
    return found


def parse_pairs(text: str) -> list[tuple[int, int]]:
    return [(int(key), int(value)) for key, value in (each.split("=") for each in text.split(",") if each)]


def runtime_allocation(data: Value) -> Instruction | None:
    """The call of Numba's allocator whose data pointer `data` is."""
    field = data.operands[0] if isinstance(data, Instruction) and data.op == "load" else None
    if not isinstance(field, Instruction) or field.op != "getelementptr" or field.element_type.bits != 8:
        return None
    call, *offset = field.operands
    if isinstance(call, Instruction) and call.callee in RUNTIME_ALLOCATORS and offset == [const_int(I64, DATA_OFFSET)]:
        return call
    return None


def array_extent(array: Array, arguments: list[Argument], build: Builder) -> tuple[Value, Value]:
    """The offsets from the data pointer of the array's first byte, and of the end of its last."""
    nothing = const_int(I64, 0)
    start: Value = nothing
    end: Value = arguments[array.item_size]
    for length, stride in zip(array.shape, array.strides):
        last = build.operation("usub.sat", arguments[length], const_int(I64, 1))
        reach = build.operation("mul", last, arguments[stride])
        start = build.operation("add", start, build.operation("smin", reach, nothing))
        end = build.operation("add", end, build.operation("smax", reach, nothing))
    for length in array.shape:
        end = build.select(build.compare("eq", arguments[length], nothing), start, end)
    return start, end


def has_extent(base: Value, function: Function) -> bool:
    with suppress(LookupError):
        return bool(object_extent(base, function, Builder()))
    return False


def object_extent(base: Value, function: Function, build: Builder) -> tuple[Value, Value]:
    """The same for any pointer that starts an object. Raises `LookupError` if its size is unknown."""
    layout, size = function.module.layout, None
    if isinstance(base, Argument):
        for array in declared_arrays(function.attributes):
            if function.arguments[array.data] is base:
                return array_extent(array, function.arguments, build)
        if found := re.search(r"\bdereferenceable\((\d+)\)", " ".join(base.attributes)):
            return const_int(I64, 0), const_int(I64, int(found[1]))
    elif allocation := runtime_allocation(base):
        return const_int(I64, 0), allocation.operands[0]
    elif isinstance(base, Instruction) and base.op == "alloca" and not base.operands:
        size = base.element_type
    elif isinstance(base, Global) and (variable := function.module.variable(base.text)) and variable.exact:
        size = variable.type
    if not size or not layout.is_sized(size):
        raise LookupError(base)
    return const_int(I64, 0), const_int(I64, layout.store_size(size))
