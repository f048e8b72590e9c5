"""Calls `lanewise.install` as soon as the program has imported Numba, so its own settings of Numba still count.

A Python that lacks lanewise runs as it would without this.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType


class _Watcher:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "numba":
            return None
        sys.meta_path.remove(self)
        spec = find_spec(name)
        if spec and spec.loader and find_spec("lanewise"):
            execute = spec.loader.exec_module

            def execute_and_install(module: ModuleType) -> None:
                execute(module)
                import_module("lanewise").install(*os.environ.get("LANEWISE_PACKAGES", "").split())

            spec.loader.exec_module = execute_and_install  # type: ignore[method-assign]
        sys.meta_path.insert(0, self)
        return spec


def _run_the_one_that_this_hides() -> None:
    others = [each for each in sys.path if each != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec(__name__, others)) and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Watcher())
    _run_the_one_that_this_hides()
