"""Translation validation of each change that the optimizer makes. `check.py` is the way in."""
