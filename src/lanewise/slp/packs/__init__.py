"""The ways to make a vector from scalar lanes."""
