"""`iteration-lanes`: the iterations of a loop, inner loops and branches included, run as the lanes of vectors.

legality/    may they? The body's control flow, what its phis carry, and which accesses may meet
plan.py      the width, the run-time checks, and a list of recipes (`recipes.py`)
pricing.py   what a plan costs
emit/        its instructions, and its witness for the checker
"""
