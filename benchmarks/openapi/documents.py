"""Reading a specification without Agora, so that Agora's mistakes cannot shape the test."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")


class _Loader(yaml.CSafeLoader):
    """Reads dates, `=`, `on` and `no` as text, as the YAML 1.2 of OpenAPI does."""


def _boolean(loader: _Loader, node: yaml.ScalarNode) -> bool | str:
    return {"true": True, "false": False}.get(node.value.lower(), node.value)


_Loader.add_constructor("tag:yaml.org,2002:bool", _boolean)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_yaml_str)


def read(path: Path) -> dict:
    """Return a specification as JSON data. It must be whole, so that no peer fetches the rest."""
    parse = json.loads if path.suffix == ".json" else lambda text: yaml.load(text, _Loader)
    text = json.dumps(parse(path.read_bytes()))
    if outside := re.search(r'"\$ref": "([^#"][^"]*)"', text):
        raise SystemExit(f"{path} refers to another document, {outside[1]}.")
    return json.loads(text)


def operations(document: dict) -> Iterator[tuple[str, list]]:
    """Yield each operation's route, as in `GET /pets`, with the parts that define its request."""
    for path, item in document["paths"].items():
        for method in METHODS:
            if method in item:
                own = item[method]
                parts = [own.get("parameters"), item.get("parameters"), own.get("requestBody")]
                yield f"{method.upper()} {path}", parts


def scheme_names(document: dict) -> list[str]:
    """Return the security schemes that take a plain secret, which Kerberos does not."""
    in_components = document.get("components", {}).get("securitySchemes", {})
    schemes = {**document.get("securityDefinitions", {}), **in_components}
    return [name for name, scheme in schemes.items() if scheme.get("scheme") != "negotiate"]


def look_up(document: dict, reference: str) -> Any:
    node: Any = document
    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        node = node[int(key) if isinstance(node, list) else key]
    return node
