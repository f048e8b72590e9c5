"""Passes over scalar code: reassociation, common subexpressions and dead code."""
