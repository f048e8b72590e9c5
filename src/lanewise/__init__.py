"""lanewise: a vectorizing optimizer for LLVM IR. docs/commands.md lists the public names."""

TYPE_CHECKING = False  # importing `typing` would slow each call that is only passed on to clang
if TYPE_CHECKING:
    from lanewise.drivers.api import optimize as optimize
    from lanewise.drivers.numba.comparison import compare as compare
    from lanewise.drivers.numba.decorators import jit as jit
    from lanewise.drivers.numba.decorators import njit as njit
    from lanewise.drivers.numba.installation import install as install
    from lanewise.drivers.numba.installation import uninstall as uninstall
    from lanewise.errors import InputError as InputError
    from lanewise.errors import InternalError as InternalError
    from lanewise.errors import LanewiseWarning as LanewiseWarning

__version__ = "0.1.0"

# Each public name, and the module that holds it. That is imported on first use, since llvmlite alone takes 60 ms.
_EXPORTS = {
    "optimize": "drivers.api",
    "jit": "drivers.numba.decorators",
    "njit": "drivers.numba.decorators",
    "install": "drivers.numba.installation",
    "uninstall": "drivers.numba.installation",
    "compare": "drivers.numba.comparison",
    "InputError": "errors",
    "InternalError": "errors",
    "LanewiseWarning": "errors",
}


def __getattr__(name: str) -> object:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'lanewise' has no attribute '{name}'")
    return getattr(__import__(f"lanewise.{_EXPORTS[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return [*_EXPORTS, "__version__"]
