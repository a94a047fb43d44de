"""The decorators' keywords, with agora-protocol's name for the parser."""

from collections.abc import Iterable, Mapping
from typing import Any

from typing_extensions import TypedDict

from agora._errors import TaskError, setting_error
from agora._learning.definition import ParserSetting
from agora._schema.effect import Effect


class TaskOptions(TypedDict, total=False):
    """The keywords that both `@receiver` and `@sender.task` take."""

    task_id: str | None
    description: str | None
    input_schema: Mapping[str, Any] | None
    output_schema: Mapping[str, Any] | None
    parser: ParserSetting
    schema_generator: ParserSetting
    effect: Effect | None
    raises: Iterable[type[TaskError]]


def choose_parser(
    parser: ParserSetting, schema_generator: ParserSetting, default: ParserSetting
) -> ParserSetting:
    """Return the parser that was given under either of its names, or else the default."""
    if parser is None:
        return default if schema_generator is None else schema_generator
    if schema_generator is not None:
        raise setting_error("schema_generator= is another name for parser=. Pass only one.")
    return parser
