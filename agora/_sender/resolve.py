"""Turning what a user passed as `target=` into a `Target`."""

from typing import Protocol

from agora._limits import Limits
from agora._targets.agora.client import LocalTransport
from agora._targets.agora.target import AgoraTarget
from agora._targets.interface import Target
from agora._targets.urls import bad_target, base_url
from agora._wire.exchange import LocalReceiver


class HasTarget(Protocol):
    """A public object, such as `agora.mcp.RemoteServer`, that owns a target and closes it."""

    _target: Target


#: A URL, a `Receiver` in this process, or the server of another protocol.
TargetSetting = str | LocalReceiver | HasTarget


def normalize(setting: TargetSetting) -> TargetSetting:
    """Check a setting, and return the one form of it by which its target can be looked up."""
    if isinstance(setting, str):
        return base_url(setting)
    if hasattr(setting, "_respond") or isinstance(getattr(setting, "_target", None), Target):
        return setting
    raise bad_target(f"The target is a {type(setting).__name__}, not a URL or a Receiver.")


def resolve_target(setting: TargetSetting, ca_file: str | None, limits: Limits) -> Target:
    """Return the target for a setting. Nothing is sent."""
    setting = normalize(setting)
    if isinstance(setting, str):
        from agora._targets.any_url import UrlTarget  # requests is slow to import

        return UrlTarget(setting, ca_file, limits)
    if hasattr(setting, "_target"):
        return setting._target
    return AgoraTarget(LocalTransport(setting))
