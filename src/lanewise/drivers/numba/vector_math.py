"""glibc's vector math library, which loops call under `fastmath`."""

from functools import cache

from llvmlite import binding


@cache
def load_vector_math() -> bool:
    """False if this system has none. Numba's cache calls it by name before it loads code that needs it."""
    try:
        binding.load_library_permanently("libmvec.so.1")
    except RuntimeError:
        return False
    return True
