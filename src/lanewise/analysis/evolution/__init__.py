"""Scalar evolution: integers and addresses as sums and polynomials, the counts of loops, and bounds over them."""
