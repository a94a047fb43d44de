"""Rewriting the parts of Swagger 2.0 in the form that OpenAPI 3 gives them."""

from typing import Any

from agora._schema.notes import as_object
from agora._targets.openapi.media import FORM, JSON, MULTIPART, essence
from agora._targets.openapi.specification import Entry, Specification, as_list, as_text

#: The style for each `collectionFormat`. OpenAPI 3 has none for tabs, so that name is ours.
_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_NOT_OF_THE_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue", "schema")


def upgrade_operation(
    spec: Specification, entry: Entry, parameters: list[dict[str, Any]]
) -> dict[str, Any]:
    """Return an operation's `parameters`, `requestBody` and `responses`. Raises BadValue."""

    def media_types(key: str) -> list[str]:
        listed = as_list(entry.definition.get(key, spec.document.get(key)))
        return [name for name in listed if isinstance(name, str)]

    bodies = [each for each in parameters if each.get("in") == "body"]
    form_fields = [each for each in parameters if each.get("in") == "formData"]
    others = [each for each in parameters if each.get("in") not in ("body", "formData")]
    operation: dict[str, Any] = {
        "parameters": [{**each, **_style(each), "schema": _schema(each)} for each in others],
        "responses": {
            status: _response(spec.follow(response), media_types("produces"))
            for status, response in as_object(entry.definition.get("responses")).items()
            if status.startswith("2")
        },
    }
    if bodies:
        body = bodies[-1]
        content = {name: {"schema": body.get("schema")} for name in media_types("consumes")}
        operation["requestBody"] = {**body, "content": content or {JSON: body}}
    elif form_fields:
        operation["requestBody"] = _form(form_fields, media_types("consumes"))
    return operation


def upgrade_scheme(scheme: dict[str, Any]) -> dict[str, Any]:
    """Return one of the `securityDefinitions` as a security scheme."""
    if scheme.get("type") == "basic":
        return {"type": "http", "scheme": "basic"}
    if scheme.get("flow") == "application":
        return {**scheme, "flows": {"clientCredentials": scheme}}
    return scheme


def _schema(parameter: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of a parameter's schema, which stand in the parameter itself."""
    own = {key: value for key, value in parameter.items() if key not in _NOT_OF_THE_SCHEMA}
    return {**as_object(parameter.get("schema")), **own}


def _style(parameter: dict[str, Any]) -> dict[str, Any]:
    collection_format = as_text(parameter.get("collectionFormat"))
    style: dict[str, Any] = {"explode": collection_format == "multi"}
    if collection_format in _STYLES:
        style["style"] = _STYLES[collection_format]
    return style


def _form(fields: list[dict[str, Any]], consumes: list[str]) -> dict[str, Any]:
    by_name = {as_text(field.get("name")): field for field in fields}
    required = [name for name, field in by_name.items() if field.get("required") is True]
    schema = {
        "type": "object",
        "properties": {name: _schema(field) for name, field in by_name.items()},
        "required": required,
    }
    offered = {essence(name) for name in consumes}
    has_file = any(
        "file" in (field.get("type"), as_object(field.get("items")).get("type")) for field in fields
    )
    is_multipart = has_file or (MULTIPART in offered and FORM not in offered)
    media = {"schema": schema, "encoding": {name: _style(field) for name, field in by_name.items()}}
    return {"required": bool(required), "content": {MULTIPART if is_multipart else FORM: media}}


def _response(response: dict[str, Any], produces: list[str]) -> dict[str, Any]:
    if "schema" not in response and not produces:
        return {}
    return {"content": {name: {"schema": response.get("schema")} for name in produces or [JSON]}}
