"""A plan as data: nodes, their prices, and the regions of code that they stand in."""
