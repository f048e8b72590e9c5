"""Numba's lowering, with loops of ours for array statements, reductions and masks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from numba.core import cgutils, compiler, compiler_machinery, lowering, registry, typed_passes, types
from numba.np import arraymath
from numba.parfors.parfor import Parfor

from lanewise.drivers.numba.arrays import routines
from lanewise.drivers.numba.arrays.fusion import Fusion
from lanewise.drivers.numba.arrays.loops import View
from lanewise.drivers.numba.arrays.statements import Statements
from lanewise.drivers.numba.library import Library

_FUNCTIONS = {getattr(np, name): routine for name, routine in routines.REDUCTIONS.items()}


class Lower(lowering.Lower):  # type: ignore[misc]
    def init(self) -> None:
        super().init()
        self.statements = Statements(self.func_ir, self.typeof)

    def lower_inst(self, step: Any) -> None:
        if statement := self.statements.ending_in.get(id(step)):
            self.debuginfo.mark_location(self.builder, self.loc.line)
            Fusion(self, self.statements, statement).emit()
            for deletion in statement.postponed:
                super().lower_inst(deletion)
        elif id(step) not in self.statements.skipped and not self.statements.deletes_nothing(step):
            super().lower_inst(step)

    def lower_expr(self, type: Any, expression: Any) -> Any:
        as_numba = partial(super().lower_expr, type, expression)
        if expression.op == "call" and (found := self._reduction(expression)):
            return self._either(*found, type, as_numba)
        if expression.op == "call" and (mode := self._convolution(expression)) is not None:
            names = [each.name for each in expression.args[:2]]
            return self._either(routines.convolved, names, tuple(map(self.typeof, names)), type, as_numba, mode)
        if expression.op == "getitem":
            names = [expression.value.name, expression.index.name]
            array, mask = given = [self.typeof(each) for each in names]
            if all(_is_plain(each) and each.ndim == 1 for each in given) and mask.dtype == types.boolean:
                return self._either(routines.masked, names, (array, mask), type, as_numba)
        return as_numba()

    def _reduction(self, call: Any) -> tuple[Any, list[str], tuple[Any]] | None:
        """The routine, with the variable and the type of its array. A bound method's value is its array."""
        callee, routine = self.typeof(call.func.name), None
        if call.kws or call.vararg or call.varkwarg:
            return None
        if isinstance(callee, types.BoundFunction) and not call.args and isinstance(callee.typing_key, tuple):
            routine, name, type = routines.REDUCTIONS.get(callee.typing_key[1]), call.func.name, callee.this
        elif isinstance(callee, types.Function) and len(call.args) == 1:
            routine, name, type = _FUNCTIONS.get(callee.typing_key), call.args[0].name, self.typeof(call.args[0].name)
        return (routine, [name], (type,)) if routine and _is_plain(type) else None

    def _convolution(self, call: Any) -> int | None:
        """Its mode, if Numba would copy both vectors for BLAS at each step."""
        given = [self.typeof(each.name) for each in (*call.args, *(value for _, value in call.kws))]
        if getattr(self.typeof(call.func.name), "typing_key", None) is not np.convolve or len(call.args) < 2:
            return None
        mode = getattr(given[2], "literal_value", None) if given[2:] else "full"
        are_alike = all(_is_plain(each) and each.dtype == given[0].dtype for each in given[:2])
        uses_blas = are_alike and isinstance(given[0].dtype, types.Float) and arraymath._HAVE_BLAS
        return routines.MODES.index(mode) if uses_blas and mode in routines.MODES and not call.vararg else None

    def _either(
        self, routine: Any, names: list[str], given: tuple[Any, ...], type: Any, as_numba: Callable[[], Any], *more: int
    ) -> Any:
        """Ours, unless an array is empty or a mask has another size. It also gets the constants `more`."""
        context, builder, values = self.context, self.builder, [self.loadvar(each) for each in names]
        sizes = [View(context, builder, *pair).size for pair in zip(given, values)]
        is_odd = reduce(builder.or_, (builder.icmp_signed("<=", each, each.type(0)) for each in sizes))
        if routine is routines.masked:
            is_odd = builder.or_(is_odd, builder.icmp_signed("!=", *sizes))
        values += [context.get_constant(types.intp, each) for each in more]
        compiled = _compiled(routine, given + (types.intp,) * len(more))
        result = cgutils.alloca_once(builder, context.get_value_type(type))
        context.add_linking_libs([compiled.library])
        with builder.if_else(is_odd, likely=False) as (theirs, ours):
            with theirs:
                builder.store(as_numba(), result)
            with ours:
                value = context.call_internal(builder, compiled.fndesc, compiled.signature, values)
                builder.store(context.cast(builder, value, compiled.signature.return_type, type), result)
        return builder.load(result)


def _is_plain(type: Any) -> bool:
    """An array of real numbers whose elements one loop visits in order."""
    is_array = type.__class__ is types.Array and (type.ndim == 1 or (type.ndim and type.layout == "C"))
    return bool(is_array and type.aligned and isinstance(type.dtype, types.Integer | types.Float | types.Boolean))


@cache
def _compiled(routine: Any, given: tuple[Any, ...]) -> Any:
    """Never under fastmath, so that one copy serves all callers."""
    flags, target = compiler.Flags(), registry.cpu_target
    flags.nrt = flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.boundscheck = False
    library = Library(target.target_context.codegen(), routine.__name__)
    return compiler.compile_internal(
        target.typing_context, target.target_context, library, routine, given, None, flags, {}
    )


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "lanewise_lowering"
    lowering_class = Lower


def lower_our_way(passes: Any) -> None:
    """In one of Numba's pass managers. Under `parallel=True` that has another lowering, which fuses by itself."""
    passes.passes = [(_Lowering if it is typed_passes.NativeLowering else it, said) for it, said in passes.passes]
    passes.finalize()


class BodyLibrary(Library):
    """For the body of a prange. Its compiler cannot be chosen, but its lowering asks for a module as it starts."""

    def create_ir_module(self, name: str) -> Any:
        asking = sys._getframe(1).f_locals.get("self")
        if isinstance(asking, lowering.Lower):
            if not any(isinstance(step, Parfor) for block in asking.func_ir.blocks.values() for step in block.body):
                asking.__class__ = Lower
        return super().create_ir_module(name)
