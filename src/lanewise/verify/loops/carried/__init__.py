"""Proofs for a loop that stays, and only carries more in its phis: what a load would read, or parts of a total.

Both loops take the same branches and make the same stores. What is left is one relation for each new phi.
"""
