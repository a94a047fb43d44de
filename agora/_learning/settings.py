"""When and whether to learn."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agora._errors import setting_error
from agora._learning.bindings.binding import Binding


@dataclass(frozen=True, kw_only=True)
class Learning:
    """Settings for a `Sender` or a `Receiver` that has a model.

    Attributes:
        approve: Sees each learnt binding before its first use, and returns True to allow it.
            Any other value refuses it. It may be async.
        confirm: Whether the model is asked for a second opinion on each binding to typed tasks. The
            default is to ask once, unless the binding has passed your examples. True always asks,
            and adds narrow questions about the job and each renamed field.
        protocol_threshold: Language calls before a sender looks at a receiver's prose protocols.
        negotiation_threshold: Language calls before a sender negotiates a protocol.
        implementation_threshold: Calls under a protocol before a routine is written for it.
        language: Whether a sender may fall back to plain language, and a receiver answer it.
        foreign_protocols: Whether a receiver negotiates, and takes on its callers' protocols.
    """

    approve: Callable[[Binding], bool | Awaitable[bool]] | None = None
    confirm: bool | None = None
    protocol_threshold: int = 0
    negotiation_threshold: int = 10
    implementation_threshold: int = 5
    language: bool = True
    foreign_protocols: bool = True

    def __post_init__(self) -> None:
        for name in ("protocol_threshold", "negotiation_threshold", "implementation_threshold"):
            value = getattr(self, name)
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if not (is_number and value >= 0):
                raise setting_error(f"Learning.{name} must be zero or more, not {value!r}.")
        for name in ("language", "foreign_protocols"):
            value = getattr(self, name)
            if not isinstance(value, bool):
                raise setting_error(f"Learning.{name} must be True or False, not {value!r}.")
        if not isinstance(self.confirm, bool | None):
            raise setting_error(f"Learning.confirm must be True or False, not {self.confirm!r}.")
        if self.approve is not None and not callable(self.approve):
            raise setting_error(
                f"Learning.approve must be a function of a binding, not {self.approve!r}. "
                "To allow every binding that passes its checks, pass lambda binding: True."
            )
