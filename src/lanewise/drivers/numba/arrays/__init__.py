"""Turns NumPy's ways of writing into plain loops, as Numba lowers its typed IR. This is trusted, not proved.

Each loop stands behind a test of shapes and overlap. Where that fails, Numba's own code runs, so errors stay Numba's.
"""
