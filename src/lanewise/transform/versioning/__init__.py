"""A copy of some code, behind a run-time check that gives the copy facts to rely on."""
