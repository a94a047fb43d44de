"""Which tools an agent may use. It is fixed by the owner, and nothing in a run can change it."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Literal

from agora._errors import SchemaError


@dataclass(frozen=True, kw_only=True)
class ToolPolicy:
    """Lists of tool names. `deny` outranks `ask`, which outranks `allow`.

    Attributes:
        allow: If given, any tool that is in no list is denied.
        deny: Never shown to the model, and never run.
        ask: Each call waits for `approve` or `deny` from whoever controls the run.
        repeatable: May run again if the process stopped in the middle of a call.
    """

    allow: Collection[str] | None = None
    deny: Collection[str] = ()
    ask: Collection[str] = ()
    repeatable: Collection[str] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            names = getattr(self, field.name)
            if names is None and field.name == "allow":
                continue
            is_list = isinstance(names, Collection) and not isinstance(names, str)
            if not (is_list and all(isinstance(name, str) for name in names)):
                raise SchemaError(f"ToolPolicy.{field.name} must be a list of tools' names.")
            object.__setattr__(self, field.name, tuple(names))


def verdict(policy: ToolPolicy, tool: str) -> Literal["allow", "deny", "ask"]:
    if tool in policy.deny:
        return "deny"
    if tool in policy.ask:
        return "ask"
    return "allow" if policy.allow is None or tool in policy.allow else "deny"
