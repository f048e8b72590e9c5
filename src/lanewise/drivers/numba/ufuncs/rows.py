"""A ufunc's loop as an ordinary function of arrays, of which fast versions can be built.

rows(x0, x1, x2)  =  for i in range(len(x0)): kernel(x0[i], x1[i], x2[i])
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.np import arrayobj

from lanewise.drivers.identity import digest
from lanewise.drivers.numba.arrays.loops import View
from lanewise.drivers.numba.recipes import Recipe


class Operand(NamedTuple):
    type: Any  # as the kernel has it
    axes: Sequence[str]  # its core dimensions
    is_output: bool

    @property
    def rows(self) -> Any:
        return types.Array(getattr(self.type, "dtype", self.type), 1 + len(self.axes), "A")


def rows_recipe(kernel: Any, operands: list[Operand]) -> Recipe:
    """`kernel` is a result of Numba's compiler. That of a `vectorize` returns its output."""
    context, own = kernel.target_context, kernel.library.recipe
    convention, given = context.call_conv, [each.rows for each in operands]
    names = tuple(f"x{at}" for at in range(len(operands)))
    module, symbol = context.create_module(own.title), f"{own.name}.rows{digest([it[1:] for it in operands])}"
    function = ir.Function(module, convention.get_function_type(types.none, given), symbol)
    convention.decorate_function(function, names, given)
    build = ir.IRBuilder(function.append_basic_block())
    views = [View(context, build, *pair) for pair in zip(given, convention.decode_arguments(build, given, function))]
    parameters, returned = kernel.fndesc.argtypes, kernel.fndesc.restype
    callee = ir.Function(module, convention.get_function_type(returned, parameters), own.name)
    with cgutils.for_range(build, views[0].shape[0]) as loop:
        arguments = [_row(view, loop.index, type) for view, type in zip(views, parameters)]
        status, value = convention.call_function(build, callee, returned, parameters, arguments)
        with cgutils.if_unlikely(build, status.is_error):
            convention.return_status_propagate(build, status)
        for view in views[len(parameters) :]:
            context.pack_value(build, returned, value, view.pointer([loop.index], view.strides))
    convention.return_native_none(build)
    outputs = frozenset(name for name, each in zip(names, operands) if each.is_output)
    return Recipe(
        own.title, symbol, names, str(module), [kernel.library], is_inlined=False, outputs=outputs, store=own.store
    )


def _row(view: View, index: Any, type: Any) -> Any:
    context, build, data = view.context, view.builder, view.pointer([index], view.strides[:1])
    if not isinstance(type, types.Array):
        return context.unpack_value(build, type, data)
    row, shape, strides = context.make_array(type)(context, build), view.shape[1:], view.strides[1:]
    arrayobj.populate_array(row, data, shape or [index.type(1)], strides or [index.type(0)], view.itemsize, None)
    return row._getvalue()
