"""What a front end's description of its arrays allows: one check on entry, and scratch arrays on the stack."""
