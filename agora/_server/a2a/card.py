"""A receiver's agent card, in one document that clients of both versions can read."""

from collections.abc import Sequence
from typing import Any

from agora import _json
from agora._receiver.handler import TaskHandler
from agora._schema.files import IMAGE_TYPES
from agora._server.a2a.skills import default_skill, takes_images, text_argument
from agora._wire.a2a.objects import SKILLS_EXTENSION
from agora._wire.hashes import hash_of

_TEXT = "text/plain"
_DATA = "application/json"
_EXTENSION = {
    "uri": SKILLS_EXTENSION,
    "description": 'To choose a skill, send the data part {"skill": ID, "arguments": {...}}.',
    "required": False,
}


def write_card(
    name: str, tasks: Sequence[TaskHandler], url: str, *, has_auth: bool
) -> dict[str, Any]:
    """Write the card.

    Args:
        tasks: Those that its reader may know of.
        url: Where JSON-RPC is answered.
    """
    default = default_skill(tasks)
    card: dict[str, Any] = {
        "name": name,
        "description": (default and default.contract.description) or f"The tasks of {name}.",
        "version": hash_of(" ".join(task.spec.version for task in tasks))[:12],
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}
            for version in ("1.0", "0.3")
        ],
        "capabilities": {
            "streaming": True,
            "pushNotifications": False,
            "extendedAgentCard": has_auth,
            "extensions": [_EXTENSION],
        },
        "defaultInputModes": [_TEXT, _DATA],
        "defaultOutputModes": [_TEXT, _DATA],
        "skills": [_skill(task, is_default=task is default) for task in tasks],
        # These three are for version 0.3.
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3.0",
    }
    if has_auth:
        scheme = {
            "httpAuthSecurityScheme": {"scheme": "bearer"},
            "type": "http",
            "scheme": "bearer",
        }
        card["securitySchemes"] = {"bearer": scheme}
        card["securityRequirements"] = [{"schemes": {"bearer": {"list": []}}}]
        card["security"] = [{"bearer": []}]
        card["supportsAuthenticatedExtendedCard"] = True
    return card


def _skill(task: TaskHandler, *, is_default: bool) -> dict[str, Any]:
    """Describe a task. A skill has no schema, so its description says how to call it."""
    task_id = task.contract.task_id
    lines = [task.contract.description]
    if not is_default:
        call = f'{{"skill": {_json.text_of(task_id)}, "arguments": {{...}}}}'
        lines.append(f"Send {call} as data or as text, for {task.spec.signature()}")
    modes = [_TEXT, _DATA] if text_argument(task) else [_DATA]
    return {
        "id": task_id,
        "name": task_id,
        "description": "\n\n".join(filter(None, lines)) or task_id,
        "tags": ["agent" if task.is_agent else "task"],
        "inputModes": [*modes, *IMAGE_TYPES] if takes_images(task) else modes,
    }
