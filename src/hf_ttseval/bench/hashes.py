"""The guide's two digests of an engine's float samples."""

import hashlib
import struct

import numpy as np

# The standard FNV basis less its last digit, as audio.cpp has it, so no FNV library gives these hashes.
_FNV_BASIS = 1469598103934665603
_FNV_PRIME = 1099511628211


def audio_hash(samples: np.ndarray, rate: int, channels: int) -> str:
    """64-bit FNV-1a of the rate, the channel count and the unclipped, interleaved samples."""
    state = _FNV_BASIS
    for byte in struct.pack("<ii", rate, channels) + np.asarray(samples, "<f4").tobytes():
        state = ((state ^ byte) * _FNV_PRIME) & 0xFFFF_FFFF_FFFF_FFFF
    return f"{state:016x}"


def audio_sha256_f32(samples: np.ndarray) -> str:
    """SHA-256 of the samples clipped to [-1, 1]."""
    return hashlib.sha256(np.clip(samples, -1, 1).astype("<f4").tobytes()).hexdigest()
