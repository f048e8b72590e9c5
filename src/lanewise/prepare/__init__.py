"""Passes that make parallelism visible: guards, scratch arrays, selects for branches, iterations as lanes."""
