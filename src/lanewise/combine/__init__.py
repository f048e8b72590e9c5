"""Passes that improve vector code, whoever wrote it."""
