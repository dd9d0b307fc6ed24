"""Scoring a list: checks, the cache, measuring, and the run folder."""
