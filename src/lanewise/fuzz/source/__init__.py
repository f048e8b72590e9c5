"""Generates C and Numba functions, and checks the drivers that users run against the unoptimized program."""
