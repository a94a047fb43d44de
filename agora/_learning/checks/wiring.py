"""Where a binding sends each value, in the one form that all the checks read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agora._schema.comparing.leaves import Leaf, Outline


@dataclass(frozen=True)
class Wire:
    """The way of a value from one field to another.

    Attributes:
        translations: What each listed value becomes, by its `choice_key`.
        convert: For a routine, what the sink gets when the source has some value. It returns None
            if the routine refuses that value. A mapping has none, since it changes no value.
        is_across: Whether it joins a field of ours to one of theirs, as all of a mapping's do.
        companions: The values of the other sources on which the sink depends.
        is_pooled: Whether the sink comes from many values of the source, as a sum does.
        has_rate: Whether one of the other sources could be a rate of exchange.
    """

    source: Leaf
    sink: Leaf
    is_argument: bool
    translations: dict[str, Any] | None = None
    convert: Callable[[Any], Any] | None = None
    is_across: bool = True
    companions: tuple[Any, ...] = ()
    is_pooled: bool = False
    has_rate: bool = False

    @property
    def is_sole(self) -> bool:
        """Whether the sink is this source's counterpart, and depends on nothing else."""
        return self.is_across and not self.companions


@dataclass(frozen=True)
class Constant:
    """A value that is always sent."""

    sink: Leaf
    value: Any


@dataclass(frozen=True)
class Wiring:
    """What a binding does with the values of one call.

    Attributes:
        ours: The sender's task.
        theirs: Each task that the binding calls.
        repeated: The ids of those that it calls several times in a row.
    """

    ours: Outline
    theirs: list[Outline]
    wires: list[Wire] = field(default_factory=list)
    constants: list[Constant] = field(default_factory=list)
    repeated: set[str] = field(default_factory=set)
