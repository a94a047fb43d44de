"""Judging a request by an OpenAPI 3 specification, with openapi-core."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from jsonschema_path import SchemaPath
from openapi_core import V30RequestValidator, V31RequestValidator
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from openapi_core.deserializing.styles import StyleDeserializersFactory, style_deserializers
from openapi_core.exceptions import OpenAPIError
from openapi_core.templating.paths.finders import APICallPathFinder
from werkzeug import Request


class Validator:
    refusals = (OpenAPIError,)

    def __init__(self, document: dict) -> None:
        items = document["paths"].values()
        for holder in [document, *items, *(each for item in items for each in item.values())]:
            if isinstance(holder, dict):
                for server in holder.get("servers", ()):
                    server["url"] = _path_of(server)
        spec = SchemaPath.from_dict(document, handlers={})
        is_30 = document["openapi"].startswith("3.0")
        kind = V30RequestValidator if is_30 else V31RequestValidator
        readers = {**style_deserializers, "deepObject": _read_brackets}
        styles = StyleDeserializersFactory(kind.schema_casters_factory, readers)
        self._validator = kind(spec, style_deserializers_factory=styles)
        self._finder = APICallPathFinder(spec)

    def check(self, request: Request) -> str:
        """Return the path that the request reached, or raise the reason for refusing it."""
        self._validator.validate(WerkzeugOpenAPIRequest(request))
        url = request.host_url.rstrip("/") + request.path
        return self._finder.find(request.method.lower(), url).path_result.pattern


def _read_brackets(explode: bool, name: str, schema_type: str, fields: Mapping[str, str]) -> Any:
    """Read `name[key][0]=text` as nested values, or raise KeyError if there are none.

    openapi-core's own reader takes only flat objects. It refuses every request to an operation
    that has a `deepObject` of another type, as most of Stripe's do, even if that one is not sent.
    """
    tree: dict[str, Any] = {}
    for key, text in fields.items():
        if key.partition("[")[0] == name:
            *steps, last = [name, *re.findall(r"\[(.*?)\]", key)]
            node = tree
            for step in steps:
                node = node.setdefault(step, {})
            node[last] = text
    return _with_lists(tree[name])


def _with_lists(node: Any) -> Any:
    """Turn each object whose keys count from 0 into a list."""
    if not isinstance(node, dict):
        return node
    values = [_with_lists(value) for value in node.values()]
    is_list = list(node) == [str(index) for index in range(len(node))]
    return values if is_list else dict(zip(node, values, strict=True))


def _path_of(server: dict) -> str:
    """Return a server's URL with no host, since this server stands in for all of them."""
    url = server["url"]
    for name, variable in server.get("variables", {}).items():
        url = url.replace(f"{{{name}}}", variable["default"])
    return urlsplit(url).path or "/"
