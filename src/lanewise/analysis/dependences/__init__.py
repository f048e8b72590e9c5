"""Which accesses can meet: within a block, across the iterations of a loop, and under which checks they cannot."""
