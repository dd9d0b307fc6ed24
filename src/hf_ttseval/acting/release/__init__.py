"""A release of scored takes: packing, auditing, verifying and reading it."""
