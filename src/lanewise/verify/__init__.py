"""The checker: proves that new code refines old code. It imports no pass, and keeps its own semantics."""
