"""Checks one whole function against another, whatever tool made it."""
