"""`lanewise.njit`: Numba with our passes. Only `decorators` may be imported where Numba is missing or untested."""
