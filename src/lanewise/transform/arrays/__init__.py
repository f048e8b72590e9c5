"""What a front end's description of its arrays allows: one check on entry, scratch arrays, and free views."""
