"""`lanewise.njit`: Numba with our passes. Only `decorators` may be imported under an untested Numba."""

try:
    import numba  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("this needs Numba: pip install 'lanewise[numba]'", name=error.name) from error
