"""Facts about a function that passes read: addresses, aliasing, dominators, loops and ranges."""
