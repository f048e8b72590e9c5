"""`iteration-lanes`: the iterations of a loop, inner loops and branches included, run as the lanes of vectors.

switches.py  first, each choice in the body becomes a two-way branch (also `forks.py`)
legality/    may they? What is taken for granted, the control flow, what the phis carry, and which accesses may meet
shapes.py    the widths to try, for the main loop and for its tail; `widths.py` has each operation's bits
plan.py      at one width: the run-time checks, and a list of recipes (`recipes.py`)
pricing.py   what a plan costs
emit/        its instructions, and its witness for the checker
"""
