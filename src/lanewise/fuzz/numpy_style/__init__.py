"""Numba functions that are written with slices, array expressions, reductions and masks."""
