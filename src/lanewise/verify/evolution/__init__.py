"""Counts and addresses as polynomials modulo 2**64, and the bounds on them that run-time checks imply."""
