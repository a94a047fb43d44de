"""What an agent may spend."""

from dataclasses import dataclass, fields

from agora._errors import SchemaError


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Bounds for one run of an agent, its children included. None is no bound.

    Attributes:
        max_tokens: Tokens in and out, by estimate where the model reports none.
        max_turns: Model calls, failed ones too.
        max_tool_calls: Delegations count.
        max_seconds: Wall time from the start, waits included.
        max_children: Runs of teammates, at any depth.
        max_concurrent: Children of one agent that run at once. More wait their turn.
        max_depth: Levels of teammates below this agent.
    """

    max_tokens: int | None = None
    max_turns: int | None = 250
    max_tool_calls: int | None = 1000
    max_seconds: float | None = None
    max_children: int | None = 100
    max_concurrent: int | None = 8
    max_depth: int | None = 5

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), int(field.name == "max_concurrent")
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if value is not None and not (is_number and least <= value <= 1e15):
                raise SchemaError(f"Budget.{field.name} must be {least} or more, not {value!r}.")
