"""Comparing runs, gates and the report."""
