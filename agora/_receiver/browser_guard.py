"""Keeps a web page in the user's browser from calling a receiver on the user's machine."""

import functools
import ipaddress
import re
from collections.abc import Iterable, Mapping
from typing import Any

from agora._errors import ErrorCode, Refusal, printable

_AUTHORITY = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(\[[0-9a-f:.]+\]|[^:/\[\]]+)(:\d*)?/?")


@functools.lru_cache(maxsize=256)
def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        found = ipaddress.ip_address(text.strip("[]"))
    except ValueError:
        return None
    return getattr(found, "ipv4_mapped", None) or found


def is_loopback(address: str) -> bool:
    """True also for anything but an IP address, such as the far end of a Unix socket."""
    found = _address(address)
    return found is None or found.is_loopback


def _name(authority: str) -> str:
    return _short_name(authority[:300])


@functools.lru_cache(maxsize=256)
def _short_name(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority.strip().lower())
    return match[1].removesuffix(".") if match else ""


class BrowserGuard:
    def __init__(self, allowed_hosts: Iterable[str]) -> None:
        hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts
        self._allowed = {_name(host) for host in hosts} - {""}

    def check(self, environ: Mapping[str, Any]) -> None:
        host, origin = environ.get("HTTP_HOST", ""), environ.get("HTTP_ORIGIN")
        # A page can set X-Forwarded-For, so look at the socket from before any ProxyFix.
        remote = environ.get("werkzeug.proxy_fix.orig", environ).get("REMOTE_ADDR") or ""
        if host and (self._allowed or is_loopback(remote)) and not self._admits(_name(host)):
            raise _forbidden("Host", host)
        if origin is not None and not (
            origin.partition("://")[2].lower() == host.lower() or _name(origin) in self._allowed
        ):
            raise _forbidden("Origin", origin)

    def _admits(self, name: str) -> bool:
        # DNS rebinding needs a name that the page's author controls, so an address is safe.
        return (
            _address(name) is not None
            or name == "localhost"
            or name.endswith(".localhost")
            or name in self._allowed
            or "*" in self._allowed
        )


def _forbidden(header: str, value: str) -> Refusal:
    return Refusal(
        f"The {header} {printable(value, 100)!r} is not allowed. If it is yours, say a proxy's, "
        "list it in ReceiverServer(allowed_hosts=[...]) or pass agora serve --allow-host.",
        code=ErrorCode.FORBIDDEN,
        status=403,
    )
