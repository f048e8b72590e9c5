"""Decides claims: by algebra, then by trying inputs, then with the solver."""
