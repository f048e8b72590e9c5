"""`-flanewise-cpus`: versions of a module's functions for higher levels of x86-64, chosen as the program runs."""
