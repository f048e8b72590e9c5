"""`vectorize` and `guvectorize`. NumPy reports their floating-point flags, and vectors raise others than scalars do.

So a fast version is only an attempt. If it raises a flag or an error, Numba's loop does the same work again.
"""
