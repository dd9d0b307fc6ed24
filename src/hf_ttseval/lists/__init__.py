"""Evaluation lists: their cases, file formats and sources."""
