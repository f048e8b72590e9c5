"""How long code takes: targets and their tables, how often blocks run, and the estimate that joins the two."""
