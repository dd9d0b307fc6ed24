"""The `spoken` rules: each text becomes the ways it can be read aloud, and only what a listener would hear counts."""
