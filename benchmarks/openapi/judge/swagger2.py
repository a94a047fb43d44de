"""Judging a request by a Swagger 2.0 specification, with bravado-core."""

import json
import re
from types import SimpleNamespace

from bravado_core.exception import SwaggerMappingError
from bravado_core.operation import Operation
from bravado_core.request import unmarshal_request
from bravado_core.spec import Spec
from jsonschema import ValidationError
from werkzeug import Request


class Validator:
    refusals = (SwaggerMappingError, ValidationError)

    def __init__(self, document: dict) -> None:
        config = {"validate_swagger_spec": False, "use_models": False}
        self._spec = Spec(document, config=config)
        self._base_path = document.get("basePath", "").rstrip("/")
        # bravado-core has no router, so this class tries the most specific path first.
        self._paths = sorted(document["paths"].items(), key=lambda pair: _vagueness(pair[0]))

    def check(self, request: Request) -> str:
        """Return the path that the request reached, or raise the reason for refusing it."""
        method = request.method.lower()
        for path, item in self._paths:
            pieces = re.split(r"\{.*?\}", self._base_path + path)
            found = re.fullmatch("([^/]+)".join(map(re.escape, pieces)), request.path)
            if found and method in item:
                break
        else:
            raise SwaggerMappingError(f"No operation is at {request.method} {request.path}")
        # Each is built when it is called, so that one which bravado-core cannot read fails alone.
        operation = Operation.from_spec(self._spec, path, method, item[method])
        if request.get_data() and operation.consumes and request.mimetype not in operation.consumes:
            raise SwaggerMappingError(f"The operation does not consume {request.mimetype}")
        incoming = SimpleNamespace(
            path=dict(zip(re.findall(r"\{(.*?)\}", path), found.groups(), strict=True)),
            query=_with_lists(request.args),
            form=_with_lists(request.form),
            headers=request.headers,
            files=request.files,
            json=lambda: json.loads(request.get_data()),
        )
        unmarshal_request(incoming, operation)
        return path


def _vagueness(path: str) -> list[int]:
    """Rank a path step by step: `pets` comes before `{id}.json`, and that before `{id}`."""
    return [2 if re.fullmatch(r"\{[^{]*\}", step) else "{" in step for step in path.split("/")]


def _with_lists(fields) -> dict:
    return {name: values if len(values) > 1 else values[0] for name, values in fields.lists()}
