"""The decorators' keywords, with agora-protocol's name for the parser."""

from agora._errors import setting_error
from agora._learning import parser as parsing
from agora._learning.parser import ParserSetting


class TaskOptions(parsing.TaskOptions, total=False):
    schema_generator: ParserSetting


def choose_parser(
    parser: ParserSetting, schema_generator: ParserSetting, default: ParserSetting
) -> ParserSetting:
    if parser is None:
        return default if schema_generator is None else schema_generator
    if schema_generator is not None:
        raise setting_error("schema_generator= is another name for parser=. Pass only one.")
    return parser
