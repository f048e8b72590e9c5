"""One cost interface, and the machines behind it."""
