"""Checks of an engine that stays loaded: determinism, streaming, parity with a reference, before and after."""
