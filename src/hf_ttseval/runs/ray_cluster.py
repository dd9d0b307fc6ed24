"""Joining a Ray cluster, or starting one that keeps to this machine."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from hf_ttseval.errors import UnavailableError, brief, import_extra

_OBJECT_STORE_BYTES = 2**29
# Despite its name, the second switch keeps Ray to the loopback address on Linux too.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextlib.contextmanager
def connected_ray(address: str | None = None) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the caller has already made is used and left open."""
    ray = import_extra("ray", "ray", "Scoring with --workers or --ray")
    if ray.is_initialized():
        yield ray
        return
    with contextlib.ExitStack() as stack:
        settings: dict[str, Any] = {"logging_level": "ERROR", "log_to_driver": False}
        if address is None:
            stack.enter_context(patch.dict(os.environ, _PRIVATE))
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # With the dashboard and usage statistics both off, this process still probes cloud metadata addresses.
            stack.enter_context(patch("ray._private.node.Node.start_api_server"))
            settings |= {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES}
        stack.callback(ray.shutdown)
        try:
            ray.init(address or "local", **settings)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise UnavailableError(f"Cannot reach Ray at {address or 'this machine'} ({brief(error)}).") from None
        yield ray
