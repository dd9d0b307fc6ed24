"""Full-size synthetic checkpoints in the official layouts, as the goldens were made with."""

import json
import zlib
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[1] / "data"


def write_synthetic_checkpoint(name, path, seed=1):
    """`name` is sim_o or utmos."""
    import torch

    manifest = json.loads((DATA / f"{name}_checkpoint.json").read_text())
    tensors = {}
    for entry in manifest["tensors"]:
        noise = np.random.RandomState(zlib.crc32(entry["key"].encode()) ^ seed).standard_normal(entry["shape"])
        tensors[entry["key"]] = torch.from_numpy(
            np.asarray(entry["mean"] + entry["std"] * noise).astype(entry["dtype"])
        )
    wrapper = manifest["wrapper_key"]
    torch.save({wrapper: tensors, **manifest["other_top_level"]} if wrapper else tensors, path)
    return path
