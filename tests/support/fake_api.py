"""An ordinary HTTP service on loopback, with the specification and answers that a test gives."""

import json
from types import SimpleNamespace
from urllib.parse import parse_qsl

from tests.support.fake_peer import FakePeer

TEXT = {"type": "string"}
NUMBER = {"type": "integer"}


def specification(paths, version="3.0.3", **more):
    key = "swagger" if version == "2.0" else "openapi"
    return {key: version, "info": {"title": "Shop", "version": "1"}, "paths": paths, **more}


def operation(name, *parameters, body=None, returns=None, **more):
    """`body` and `returns` are JSON schemas."""
    reply = {"description": "OK"}
    if returns is not None:
        reply["content"] = {"application/json": {"schema": returns}}
    made = {"operationId": name, "parameters": list(parameters), "responses": {"200": reply}}
    if body is not None:
        made["requestBody"] = {"required": True, "content": {"application/json": {"schema": body}}}
    return {**made, **more}


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def record(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


class FakeApi(FakePeer):
    """Serves `spec` at `spec_path`. Any other request that is not a search for it is a call."""

    def __init__(self, spec, *answers, spec_path="/openapi.json"):
        self.spec = spec
        self.calls = []
        #: For each call in turn: (status, body[, headers]), or None to hang up. The last repeats.
        self.answers = list(answers) or [(200, {})]
        self.files = {}
        self.spec_path = spec_path
        self._has_served_spec = spec is None
        super().__init__(self._answer)

    @property
    def last(self):
        call = self.calls[-1]
        path, _, query = call.path.partition("?")
        pairs = parse_qsl(query, keep_blank_values=True)
        return SimpleNamespace(**{**vars(call), "path": path}, query=query, pairs=pairs)

    def _answer(self, request):
        if request.path.partition("?")[0] == self.spec_path and self.spec is not None:
            self._has_served_spec = True
            is_text = isinstance(self.spec, str)
            return 200, (self.spec if is_text else json.dumps(self.spec)).encode()
        if request.path in self.files:
            return self.files[request.path]
        is_discovery = request.path.endswith(("/wellknown", "/", "/agent-card.json", "/agent.json"))
        if not self._has_served_spec or is_discovery:
            return 404, b"Not found"
        self.calls.append(request)
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
