"""`iteration-lanes`: the iterations of a loop, inner loops and branches included, run as the lanes of vectors."""
