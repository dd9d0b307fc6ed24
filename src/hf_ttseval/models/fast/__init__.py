"""Tuned passes and kernels. They reach into transformers and torch, so each is checked before it is trusted."""
