"""The loop that NumPy calls: it tries a fast version, and runs Numba's loop unless that went through cleanly."""

from __future__ import annotations

import ctypes
import platform
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import callconv, cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.np import arrayobj

from lanewise.drivers.numba import linkage
from lanewise.drivers.numba.arrays.loops import View
from lanewise.drivers.numba.float_flags import REPORTED_FLAGS
from lanewise.drivers.numba.recipes import Recipe
from lanewise.drivers.numba.shapes import parameter_values
from lanewise.drivers.numba.ufuncs.rows import Operand, rows_recipe
from lanewise.drivers.numba.versions import Versions, versions_of

LEAST_WORK = 256  # elements in one call of the loop, below which the tests cost more than a version gains
REST = 16  # the calls that go straight to Numba's loop after a failed attempt
_MISSED = -77  # a status that none of Numba's functions returns
_I32, _I64, _PTR = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t
_CHOICE = ir.LiteralStructType([_PTR, _PTR, _PTR, _I64, _I64])  # as `linkage.Choice`


def with_attempts(stock: Any, kernel: Any, operands: list[Operand]) -> Any:
    """`stock` describes Numba's loop around `kernel`, and the result describes ours."""
    recipe = getattr(kernel.library, "recipe", None)
    is_plain = all(isinstance(each.rows.dtype, types.Number | types.Boolean) for each in operands)
    if not recipe or not recipe.is_inlined or recipe.takes_addresses or not is_plain or kernel.objectmode:
        return stock
    stock.library._ensure_finalized()
    library, recipe = kernel.codegen.create_library(recipe.title), rows_recipe(kernel, operands)
    loop = _Loop(kernel.target_context, library.create_ir_module(recipe.title), recipe.name, operands)
    loop.emit(stock.name)
    library.add_ir_module(loop.function.module)
    library.finalize()
    versions_of(recipe, lambda recipe: _LoopVersions(recipe, operands, loop.item_sizes))
    return stock._replace(library=library, name=loop.entry.name)


def _layout(operands: list[Operand]) -> list[tuple[list[int], list[int]]]:
    """For each operand, where its shape is among NumPy's dimensions, and its strides among the steps."""
    names, found, step = list(dict.fromkeys(name for each in operands for name in each.axes)), [], len(operands)
    for at, each in enumerate(operands):
        found.append(([0, *(1 + names.index(name) for name in each.axes)], [at, *range(step, step + len(each.axes))]))
        step += len(each.axes)
    return found


class _LoopVersions(Versions):
    def __init__(self, recipe: Recipe, operands: list[Operand], item_sizes: list[int]) -> None:
        super().__init__(recipe)
        self._layout, self._item_sizes = _layout(operands), item_sizes

    def _called(self, *addresses: Any) -> None:
        """Perhaps in a worker thread, for which the thread that holds Numba's lock waits."""
        dimensions, steps = (ctypes.cast(each, ctypes.POINTER(ctypes.c_ssize_t)) for each in addresses)
        models = [
            np.lib.stride_tricks.as_strided(
                np.empty(1, f"V{size}"),
                [LEAST_WORK, *(dimensions[at] for at in shape[1:])],
                [steps[at] for at in strides],
            )
            for (shape, strides), size in zip(self._layout, self._item_sizes)
        ]
        if global_compiler_lock._lock.acquire(blocking=False):
            try:
                self.add_for_call(parameter_values(zip(self.recipe.parameters, models)))
            finally:
                global_compiler_lock._lock.release()


class _Loop:
    def __init__(self, context: Any, module: Any, name: str, operands: list[Operand]) -> None:
        self.context, self.name, self.operands = context, name, operands
        self.item_sizes = [context.get_abi_sizeof(context.get_data_type(each.rows.dtype)) for each in operands]
        numbers = _I64.as_pointer()
        type = ir.FunctionType(ir.VoidType(), [_PTR.as_pointer(), numbers, numbers, _PTR])
        self.entry, self.function = (ir.Function(module, type, f"__{it}__.{name}") for it in ("loop", "attempt"))
        self.entry.linkage = "weak_odr"  # a gufunc builds all its loops again when it gets one more
        self.function.linkage = "internal"
        self.function.attributes.add("noinline")
        self.build = ir.IRBuilder(self.function.append_basic_block())
        self.rows_type = context.call_conv.get_function_type(types.none, [each.rows for each in operands])
        missed = ir.Function(module, self.rows_type, f"__missed__.{name}")
        missed.linkage = "internal"
        ir.IRBuilder(missed.append_basic_block()).ret(_I32(_MISSED))
        self.choice = self._variable(linkage.CHOICE, _CHOICE([_PTR(None), missed.bitcast(_PTR), _PTR(None), 0, 0]))
        self.rest = self._variable(".rest", _I64(0))
        self.flags = _I32(REPORTED_FLAGS["aarch64" if platform.machine() in ("aarch64", "arm64") else "x86"])

    def emit(self, stock: str) -> None:
        """Under OpenMP, a parallel ufunc calls it for each element, so little work takes the shortest way."""
        numbas, build = (
            ir.Function(self.entry.module, self.entry.ftype, stock),
            ir.IRBuilder(self.entry.append_basic_block()),
        )
        axes = range(max(at for shape, _ in _layout(self.operands) for at in shape) + 1)
        work = reduce(build.mul, (build.load(build.gep(self.entry.args[1], [_I64(at)])) for at in axes))
        with build.if_then(build.icmp_signed(">=", work, _I64(LEAST_WORK))):
            build.call(self.function, self.entry.args, tail=True)
            build.ret_void()
        build.call(numbas, self.entry.args, tail=True)
        build.ret_void()
        self._attempt_unless_resting()
        self.build.call(numbas, self.function.args)
        self.build.ret_void()

    def _attempt_unless_resting(self) -> None:
        build, rest = self.build, self.build.load_atomic(self.rest, "monotonic", 8)
        with build.if_else(build.icmp_signed(">", rest, _I64(0))) as (resting, rested):
            with resting:
                build.store_atomic(build.sub(rest, _I64(1)), self.rest, "monotonic", 8)
            with rested, build.if_then(self._are_apart(views := self._views())):
                self._attempt(views)

    def _attempt(self, views: list[View]) -> None:
        build, noted = self.build, cgutils.alloca_once(self.build, _I64)
        self._call("fegetexceptflag", noted, self.flags)
        is_due = build.icmp_signed(">=", self._field(3), _I64(linkage.PATIENCE))
        with cgutils.if_unlikely(build, build.or_(is_due, cgutils.is_not_null(build, self._field(4)))):
            self._ask()
            self._call("fesetexceptflag", noted, self.flags)
        with build.if_then(cgutils.is_not_null(build, first := self._field(0))):
            before, rows = self._call("fetestexcept", self.flags), build.bitcast(first, self.rows_type.as_pointer())
            packer = self.context.get_arg_packer([each.type for each in views])
            results = (cgutils.alloca_once(build, each.pointee) for each in self.rows_type.args[:2])
            code = build.call(rows, [*results, *packer.as_arguments(build, [each.value for each in views])])
            is_quiet = build.icmp_signed("==", self._call("fetestexcept", self.flags), before)
            with build.if_then(build.and_(is_quiet, build.icmp_signed("==", code, callconv.RETCODE_NONE))):
                build.ret_void()
            with build.if_then(build.icmp_signed("!=", code, _I32(_MISSED))):
                self._call("fesetexceptflag", noted, self.flags)
                build.store_atomic(_I64(REST), self.rest, "monotonic", 8)

    def _ask(self) -> None:
        """An exception stays set, as that of a kernel does."""
        python = self.context.get_python_api(self.build)
        state = python.gil_ensure()
        with self.build.if_then(cgutils.is_null(self.build, python.err_occurred())):
            addresses = [python.long_from_ssize_t(self.build.ptrtoint(it, _I64)) for it in self.function.args[1:3]]
            for each in (python.call_function_objargs(self._field(2), addresses), *addresses):
                python.decref(each)
        python.gil_release(state)

    def _views(self) -> list[View]:
        context, build, (pointers, dimensions, steps, _), views = self.context, self.build, self.function.args, []
        for at, (operand, places) in enumerate(zip(self.operands, _layout(self.operands))):
            array = context.make_array(operand.rows)(context, build)
            shape, strides = ([self._item(all, it) for it in each] for all, each in zip((dimensions, steps), places))
            data = build.bitcast(self._item(pointers, at), array.data.type)
            arrayobj.populate_array(array, data, shape, strides, self.item_sizes[at], None)
            views.append(View(context, build, operand.rows, array._getvalue()))
        return views

    def _are_apart(self, views: list[View]) -> Any:
        """No output overlaps another operand, so that Numba's loop finds the inputs as they were."""
        extents = [each.extent() for each in views]
        overlaps = [
            arrayobj.extents_may_overlap(self.context, self.build, *extents[at], *other)
            for at, each in enumerate(self.operands)
            for other in extents[: at * each.is_output]
        ]
        return self.build.not_(reduce(self.build.or_, overlaps, cgutils.false_bit))

    def _variable(self, ending: str, value: Any) -> Any:
        variable = ir.GlobalVariable(self.function.module, value.type, self.name + ending)
        variable.linkage, variable.initializer = "weak_odr", value
        return variable

    def _field(self, at: int) -> Any:
        return self.build.load_atomic(cgutils.gep_inbounds(self.build, self.choice, 0, at), "acquire", 8)

    def _item(self, array: Any, at: int) -> Any:
        return self.build.load(self.build.gep(array, [_I64(at)]))

    def _call(self, name: str, *arguments: Any) -> Any:
        type = ir.FunctionType(_I32, [each.type for each in arguments])
        return self.build.call(cgutils.get_or_insert_function(self.function.module, type, name), arguments)
