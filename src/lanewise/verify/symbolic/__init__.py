"""Terms over bit vectors, and what their operations mean."""
