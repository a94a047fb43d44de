"""Describing a receiver's tasks in an OpenAPI 3.1 document."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from agora import _json
from agora._errors import TaskError
from agora._schema.json_schema.walk import Schema, resolve, subschemas
from agora._server.problems import PROBLEM_TYPE, status_of
from agora._wire.hashes import hash_of
from agora._wire.runs import KEY_HEADER
from agora._wire.task_spec import TaskSpec

_SCHEMAS = "#/components/schemas/"
_PROBLEM: Schema = {
    "type": "object",
    "description": "Problem details, as in RFC 9457.",
    "properties": {
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string", "description": "What went wrong, for a person."},
        "code": {"type": "string", "description": "What went wrong, for a program."},
        "ran": {"type": "boolean", "description": "False if it is certain that nothing ran."},
        "details": {"description": "Any data about the cause."},
    },
    "required": ["title", "status", "detail", "code", "ran"],
}
_KEY_PARAMETER = {
    "name": KEY_HEADER,
    "in": "header",
    "description": "Calls with this key and the same arguments run once between them.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 256},
}


def write_document(
    name: str, tasks: Iterable[TaskSpec], base_path: str, *, has_auth: bool
) -> dict[str, Any]:
    """Return the document for a receiver that is served under `base_path`."""
    tasks = list(tasks)
    components = _Components()
    paths = {f"/tasks/{quote(task.id)}": {"post": _operation(task, components)} for task in tasks}
    version = hash_of(" ".join(sorted(task.version for task in tasks)))[:12]
    document: dict[str, Any] = {
        "openapi": "3.1.0",
        "info": {"title": name, "version": version},
        "paths": paths,
        "components": {"schemas": components.schemas},
    }
    if base_path:
        document["servers"] = [{"url": base_path}]
    if has_auth:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _operation(task: TaskSpec, components: "_Components") -> dict[str, Any]:
    arguments = components.take_definitions(task.schemas.input_schema, f"{task.id}_arguments")
    result = components.take_definitions(task.schemas.output_schema, f"{task.id}_result")
    problem = {"schema": {"$ref": f"{_SCHEMAS}Problem"}}
    summary, _, details = task.description.strip().partition("\n")
    operation = {
        "operationId": task.id,
        "summary": summary,
        "description": details.strip(),
        "parameters": [_KEY_PARAMETER],
        "requestBody": {"required": True, "content": {"application/json": {"schema": arguments}}},
        "responses": {
            "200": {
                "description": "The result.",
                "content": {"application/json": {"schema": result}},
            },
            **_error_responses(task, components),
            "default": {"description": "The call failed.", "content": {PROBLEM_TYPE: problem}},
        },
    }
    return {key: value for key, value in operation.items() if value}


def _error_responses(task: TaskSpec, components: "_Components") -> dict[str, Any]:
    """Describe the errors that a task declares, under the status of each."""
    by_status: dict[int, list[Schema]] = {}
    for error in task.errors:
        fields: Schema = {"code": {"const": error["code"]}}
        if details := error.get("details_schema"):
            fields["details"] = components.take_definitions(details, f"{error['code']}_details")
        schema = {
            "allOf": [{"$ref": f"{_SCHEMAS}Problem"}, {"properties": fields}],
            "title": error["code"],
            "description": error.get("description", ""),
        }
        declared = TaskError("", code=error["code"], status=error.get("httpStatus"))
        by_status.setdefault(status_of(declared), []).append(schema)
    # Any status may also come with an error that was not declared.
    other = {"$ref": f"{_SCHEMAS}Problem"}
    return {
        str(status): {
            "description": f"The call failed, as with {', '.join(s['title'] for s in schemas)}.",
            "content": {PROBLEM_TYPE: {"schema": {"anyOf": [*schemas, other]}}},
        }
        for status, schemas in sorted(by_status.items())
    }


class _Components:
    """The named schemas of a document.

    A reference in a task's schema points from that schema's root, and one in a document points from
    the document's. So whatever is referred to moves here. Tasks that use the same model share it.
    """

    def __init__(self) -> None:
        self.schemas: dict[str, Any] = {"Problem": _PROBLEM}
        #: The name of each schema, by its text and that of all that it refers to.
        self._names: dict[bytes, str] = {}

    def take_definitions(self, original: Schema, root_name: str) -> Schema:
        """Move a normalized schema's definitions here, and return the rest of it."""
        root = _json.plain_copy(original)
        targets = {reference: resolve(root, reference) for reference in _references(root)}
        for keyword in ("$defs", "definitions"):
            root.pop(keyword, None)
        names = {
            reference: self._name(reference, targets, root_name) for reference in sorted(targets)
        }
        for schema in {id(each): each for each in (root, *targets.values())}.values():
            for _, node in subschemas(schema):
                _repoint(node, names)
        self.schemas.update({names[reference]: schema for reference, schema in targets.items()})
        return {"$ref": _SCHEMAS + names["#"]} if "#" in names else root

    def _name(self, reference: str, targets: dict[str, Any], root_name: str) -> str:
        reached: dict[str, Any] = {}
        pending = [reference]
        while pending:
            if (current := pending.pop()) not in reached:
                reached[current] = targets[current]
                pending += _references(targets[current])
        key = _json.dumps(reached)
        if key not in self._names:
            wanted = root_name if reference == "#" else reference.rpartition("/")[2]
            stem = re.sub(r"[^A-Za-z0-9._-]", "_", wanted)
            name = stem
            number = 1
            while name in self.schemas:
                number += 1
                name = f"{stem}{number}"
            self._names[key] = name
            self.schemas[name] = {}  # which keeps the name until the schema is ready
        return self._names[key]


def _references(schema: Any) -> list[str]:
    return [node["$ref"] for _, node in subschemas(schema) if "$ref" in node]


def _repoint(node: Schema, names: dict[str, str]) -> None:
    """Point one subschema's references at the components, in place."""
    if "$ref" in node:
        node["$ref"] = _SCHEMAS + names[node["$ref"]]
    discriminator = node.get("discriminator")
    if isinstance(discriminator, dict) and isinstance(discriminator.get("mapping"), dict):
        mapping = discriminator["mapping"]
        if all(isinstance(each, str) and each in names for each in mapping.values()):
            discriminator["mapping"] = {tag: _SCHEMAS + names[ref] for tag, ref in mapping.items()}
        else:  # pydantic nests whole schemas here, which OpenAPI does not allow
            del node["discriminator"]
