"""A Ray cluster for tests, which stays on loopback and contacts nothing else."""

import contextlib
import os
from unittest.mock import patch

# Despite its name, the second switch keeps Ray to the loopback address on Linux too.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextlib.contextmanager
def loopback_cluster():
    """Yields its address."""
    with patch.dict(os.environ, _PRIVATE):
        import ray

        with (
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
            # With the dashboard and usage statistics both off, this process still probes cloud metadata addresses.
            patch("ray._private.node.Node.start_api_server"),
        ):
            try:
                ray.init("local", include_dashboard=False, object_store_memory=2**29, logging_level="ERROR")
                yield ray.get_runtime_context().gcs_address
            finally:
                ray.shutdown()
