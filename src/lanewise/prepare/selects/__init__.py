"""`branches-to-selects`: a row of like branches becomes straight-line code, if SLP then makes it pay."""
