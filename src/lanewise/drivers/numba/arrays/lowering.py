"""Numba's lowering, with loops of ours for array statements, reductions and masks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numba.core import cgutils, compiler, compiler_machinery, lowering, registry, typed_passes, types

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
        if expression.op == "getitem":
            names = expression.value.name, expression.index.name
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

    def _either(
        self, routine: Any, names: Sequence[str], given: tuple[Any, ...], type: Any, as_numba: Callable[[], Any]
    ) -> Any:
        """Ours, unless the arrays are empty or of different sizes."""
        context, builder, values = self.context, self.builder, [self.loadvar(each) for each in names]
        first, *others = (View(context, builder, *pair).size for pair in zip(given, values))
        is_odd = builder.icmp_signed("<=", first, first.type(0))
        for size in others:
            is_odd = builder.or_(is_odd, builder.icmp_signed("!=", size, first))
        result, compiled = cgutils.alloca_once(builder, context.get_value_type(type)), _compiled(routine, given)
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
