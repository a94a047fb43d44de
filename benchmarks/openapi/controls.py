"""Showing that both validators can fail: each must accept one request, and refuse its variants."""

import requests

from benchmarks.openapi.coverage import judging, take_verdict

PET = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
KEY = {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}
NUMBERS = [
    {"name": "id", "in": "path", "required": True},
    {"name": "age", "in": "query", "required": True},
]

RIGHT = {
    "method": "PUT",
    "path": "/v1/pets/1",
    "params": {"age": "3"},
    "headers": {"X-Key": "secret"},
    "json": {"name": "Rex"},
}
MISTAKES = {
    "another method": {"method": "POST"},
    "no base path": {"path": "/pets/1"},
    "text for a number in the path": {"path": "/v1/pets/one"},
    "text for a number in the query": {"params": {"age": "three"}},
    "a missing parameter": {"params": {}},
    "no credentials": {"headers": {}},
    "another media type": {"headers": {"X-Key": "secret", "Content-Type": "text/plain"}},
    "no body": {"json": None},
    "a missing field": {"json": {"nickname": "Rex"}},
    "a field of the wrong type": {"json": {"name": 7}},
}


def check() -> int:
    """Return how many wrong requests were refused. Raise if any verdict is not the expected one."""
    specifications = [_swagger(), _openapi("3.0.3"), _openapi("3.1.0")]
    for document in specifications:
        with judging(document) as url:
            _expect("accepted", "no mistake", url, **RIGHT)
            for name, change in MISTAKES.items():
                _expect("refused", name, url, **{**RIGHT, **change})
    return len(specifications) * len(MISTAKES)


def _expect(outcome: str, name: str, url: str, method: str, path: str, **options) -> None:
    requests.request(method, url + path, timeout=60, **options)
    verdict = take_verdict(url)
    if verdict is None or verdict.outcome != outcome:
        raise RuntimeError(f"A request with {name} must be {outcome}, but got {verdict}")


def _swagger() -> dict:
    body = {"name": "pet", "in": "body", "required": True, "schema": PET}
    parameters = [*({**each, "type": "integer"} for each in NUMBERS), body]
    return {
        "swagger": "2.0",
        "basePath": "/v1",
        "consumes": ["application/json"],
        "securityDefinitions": KEY,
        **_with_operation(parameters=parameters),
    }


def _openapi(version: str) -> dict:
    body = {"required": True, "content": {"application/json": {"schema": PET}}}
    parameters = [{**each, "schema": {"type": "integer"}} for each in NUMBERS]
    return {
        "openapi": version,
        "servers": [{"url": "/v1"}],
        "components": {"securitySchemes": KEY},
        **_with_operation(parameters=parameters, requestBody=body),
    }


def _with_operation(**operation) -> dict:
    return {"security": [{"key": []}], "paths": {"/pets/{id}": {"put": operation}}}
