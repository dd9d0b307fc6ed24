"""Networks and their weights. Only `weights`, `pretrained` and `loaded` import without torch."""
