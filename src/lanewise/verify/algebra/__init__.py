"""Normal forms, in which right rewrites come out equal without a solver."""
