"""The `evaluate` classes behind the folders in `metrics/`. Only `install` imports without `evaluate`."""
