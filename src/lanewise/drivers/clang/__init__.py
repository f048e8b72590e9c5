"""Runs clang with lanewise in the place of its SLP vectorizer.

`arguments` and `installation` are all that a call which is only passed on needs, so they import next to nothing.
"""
