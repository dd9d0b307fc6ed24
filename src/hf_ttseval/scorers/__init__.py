"""Metrics: clips in, per-case values and their aggregate out."""
