"""`lanewise.njit`: Numba with our passes. An untested Numba can import only `decorators` and `installation`."""

try:
    import numba  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("this needs Numba: pip install numba", name=error.name) from error
