"""Keeps tests from reaching anything but this machine."""

import socket

_LOOPBACK = {"127.0.0.1", "localhost", "::1", "", None}
_real_getaddrinfo = socket.getaddrinfo


def _loopback_only(host, *arguments, **keywords):
    if (host.decode() if isinstance(host, bytes) else host) not in _LOOPBACK:
        raise socket.gaierror(socket.EAI_NONAME, f"tests may not reach {host}")
    return _real_getaddrinfo(host, *arguments, **keywords)


def forbid_other_hosts():
    socket.getaddrinfo = _loopback_only
