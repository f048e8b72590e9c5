"""`branches-to-selects`: a chain of like branches becomes straight-line code, if SLP then makes it pay."""
