"""Routes that give way to any route of the app's owner, whenever that is added.

Of two equal rules, Flask takes the first, and ours are there before the owner's. But it tries a
fixed path before a variable one, and a light variable before a heavy one. So the whole path of such
a route is one variable, of the heaviest kind.
"""

from collections.abc import Callable

from flask import Blueprint, Response
from flask.blueprints import BlueprintSetupState
from werkzeug.routing import BaseConverter, Map


def add_yielding_route(
    blueprint: Blueprint, pattern: str, endpoint: str, view: Callable[..., Response], method: str
) -> None:
    """Add a route for the paths that a regular expression matches, without their first slash.

    The view gets the path as its keyword `path`.
    """

    class Converter(BaseConverter):
        part_isolating = False
        weight = 10_000

        def __init__(self, url_map: Map) -> None:
            super().__init__(url_map)
            self.regex = pattern

    def add(state: BlueprintSetupState) -> None:
        name = f"agora_{endpoint}"
        state.app.url_map.converters[name] = Converter
        state.add_url_rule(f"/<{name}:path>", endpoint, view, methods=[method])

    blueprint.record(add)
