"""One loop nest for a whole array statement, and the test under which it does what Numba's several would."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.np import arrayobj

from lanewise.analysis.aliasing import SCOPE_DECLARATION


class View:
    """An array's fields."""

    def __init__(self, context: Any, builder: Any, type: Any, value: Any) -> None:
        self.context, self.builder, self.type, self.value = context, builder, type, value
        self.array = array = context.make_array(type)(context, builder, value)
        self.shape = cgutils.unpack_tuple(builder, array.shape, type.ndim)
        self.strides = cgutils.unpack_tuple(builder, array.strides, type.ndim)
        self.data, self.size = array.data, array.nitems
        self.itemsize = self.size.type(context.get_abi_sizeof(context.get_data_type(type.dtype)))
        if type.layout == "C":
            self.strides[-1] = self.itemsize

    def extent(self) -> Any:
        return arrayobj.get_array_memory_extents(
            self.context, self.builder, self.type, self.array, self.shape, self.strides, self.data
        )

    def pointer(self, indices: Sequence[Any], strides: Sequence[Any]) -> Any:
        """The last of `indices` go with its own axes."""
        build = self.builder
        offset = reduce(build.add, map(build.mul, indices[-len(strides) :], strides))
        return build.bitcast(build.gep(build.bitcast(self.data, cgutils.voidptr_t), [offset]), self.data.type)


class Nest:
    """`views` are the operands that are arrays. `shape` is the target's, which need not exist yet."""

    def __init__(self, context: Any, builder: Any, views: Mapping[str, View], target: View | None) -> None:
        self.context, self.builder, self.views = context, builder, views
        self.shape = target.shape if target else self._broadcast_shape()
        everything = [*views.values(), *filter(None, [target])]
        self.is_flat = all(each.type.layout == "C" and each.type.ndim == len(self.shape) for each in everything)
        self._size = everything[-1].size  # if it is flat

    def shapes_fit(self) -> Any:
        """Only an outer axis may be broadcast."""
        build, tests = self.builder, []
        for view in self.views.values():
            for axis in range(-view.type.ndim, 0):
                is_same = build.icmp_signed("==", view.shape[axis], self.shape[axis])
                tests.append(
                    is_same if self.is_flat or axis == -1 else build.or_(is_same, self._is_one(view.shape[axis]))
                )
        return self._all(tests)

    def may_write(self, target: View, related: Collection[str], apart: Collection[str]) -> Any:
        """No two elements of the target are one, and it overlaps no operand. One that is `related` may be itself.

        Those that are `apart` need no test, which would keep a small array out of registers.
        """
        build, tests, below = self.builder, [], target.itemsize
        for length, stride in zip(target.shape[::-1], target.strides[::-1]) if target.type.layout != "C" else ():
            tests.append(build.icmp_signed(">=", stride, below))
            below = build.mul(stride, length)
        for name, view in self.views.items():
            if view is not target and name not in apart:
                is_apart = build.not_(
                    arrayobj.extents_may_overlap(self.context, build, *view.extent(), *target.extent())
                )
                tests.append(build.or_(is_apart, self._is_same(view, target)) if name in related else is_apart)
        return self._all(tests)

    def run(self, target: View, related: Collection[str], element: Callable[[dict[str, Any]], Any]) -> None:
        """`element` computes what is stored from the operands' elements."""
        scope = self._new_scope()
        with self.elements(dict.fromkeys({*self.views} - {*related}, scope)) as (indices, values):
            stored = self.context.get_value_as_data(self.builder, target.type.dtype, element(values))
            place = target.pointer(indices, target.strides[-1:] if self.is_flat else target.strides)
            self.builder.store(stored, place).set_metadata("alias.scope", scope)

    @contextmanager
    def elements(self, apart: Mapping[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The body of the nest, in C's order. `apart` has the scopes that the loads of some operands stay out of."""
        build, strides = self.builder, {name: self._steps(view) for name, view in self.views.items()}
        shape = [self._size] if self.is_flat else self.shape
        with cgutils.loop_nest(build, shape, shape[0].type) as indices:
            values = {}
            for name, view in self.views.items():
                load = build.load(view.pointer(indices, strides[name]))
                if name in apart:
                    load.set_metadata("noalias", apart[name])
                values[name] = self.context.data_model_manager[view.type.dtype].from_data(build, load)
            yield indices, values

    def _new_scope(self) -> Any:
        """It holds for one run of the nest."""
        module, name = self.builder.module, f"{self.builder.function.name} {self.builder.block.name}"
        scopes = module.add_metadata([module.add_metadata([name, module.add_metadata([f"{name} domain"])])])
        type = ir.FunctionType(ir.VoidType(), [ir.MetaDataType()])
        self.builder.call(cgutils.get_or_insert_function(module, type, SCOPE_DECLARATION), [scopes])
        return scopes

    def _steps(self, view: View) -> list[Any]:
        """Its strides, with 0 for an axis that is broadcast."""
        outer = () if self.is_flat else zip(view.shape[:-1], view.strides)
        return [*(self.builder.select(self._is_one(n), step.type(0), step) for n, step in outer), view.strides[-1]]

    def _broadcast_shape(self) -> list[Any]:
        def longer(known: Any, length: Any) -> Any:
            return self.builder.select(self._is_one(known), length, known)

        shapes = [each.shape for each in self.views.values()]
        axes = ([it[axis] for it in shapes if len(it) >= -axis] for axis in range(-max(map(len, shapes)), 0))
        *outer, last = axes
        return [*(reduce(longer, lengths) for lengths in outer), last[0]]

    def _is_same(self, view: View, target: View) -> Any:
        if (view.type.dtype, view.type.ndim) != (target.type.dtype, target.type.ndim):
            return cgutils.false_bit
        pairs = zip((view.data, *view.shape, *view.strides), (target.data, *target.shape, *target.strides))
        return self._all([self.builder.icmp_unsigned("==", *pair) for pair in pairs])

    def _is_one(self, length: Any) -> Any:
        return self.builder.icmp_signed("==", length, length.type(1))

    def _all(self, tests: Sequence[Any]) -> Any:
        return reduce(self.builder.and_, tests, cgutils.true_bit)
