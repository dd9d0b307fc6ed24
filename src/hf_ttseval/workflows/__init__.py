"""Whole jobs that join several parts, as the commands run them."""
