"""Differential fuzzing: generated programs must do the same before and after the optimizer."""
