"""A compiled function once more, by the other compiler, with all the compiled functions that it reaches."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from types import CodeType, ModuleType
from typing import Any

from numba.core.registry import CPUDispatcher


class Twins:
    """`kind` is the class of dispatcher to make."""

    def __init__(self, kind: type) -> None:
        self.kind, self._made = kind, dict[Any, Any]()

    def of(self, function: Any) -> Any:
        if function not in self._made:
            original = function.py_func
            names, cells = dict(original.__globals__), [type(each)() for each in original.__closure__ or ()]
            twin = type(original)(original.__code__, names, original.__name__, original.__defaults__, tuple(cells))
            twin.__kwdefaults__, used = original.__kwdefaults__, set(_names(original.__code__))
            pipeline = getattr(function, "stock_pipeline", function._compiler.pipeline_class)
            self._made[function] = made = self.kind(twin, function.locals, function.targetoptions, pipeline)
            names |= {name: self.swapped(names[name], used) for name in used if name in names}
            for cell, model in zip(cells, original.__closure__ or ()):
                cell.cell_contents = self.swapped(model.cell_contents, used)
            if not function._can_compile:
                for signature in function.nopython_signatures:
                    made.compile(signature)
                made.disable_compile()
        return self._made[function]

    def swapped(self, value: Any, attributes: Collection[str] = ()) -> Any:
        """With twins for the functions in it. Of a module, only those `attributes` count."""
        if isinstance(value, CPUDispatcher):
            return value if type(value) is self.kind else self.of(value)
        if type(value) is tuple:
            return tuple(self.swapped(each, attributes) for each in value)
        if isinstance(value, ModuleType):
            own = {name: each for name, each in vars(value).items() if name in attributes}
            swapped = {name: self.swapped(each, {*attributes} - {name}) for name, each in own.items()}
            if any(swapped[name] is not each and not isinstance(each, tuple) for name, each in own.items()):
                vars(twin := ModuleType(value.__name__)).update({**vars(value), **swapped})
                return twin
        return value


def _names(code: CodeType) -> Iterator[str]:
    """Those that it reads, also in its inner functions and comprehensions."""
    yield from code.co_names
    yield from (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
