"""Measures LLVM's back end, and writes the tables in src/lanewise/cost/targets/data."""
