"""Making the HTTP request for one call of an operation."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from agora import _json
from agora._errors import printable
from agora._json import BadValue
from agora._schema.json_schema.shapes import Shapes
from agora._schema.notes import as_object
from agora._targets.credentials import is_header
from agora._targets.openapi.operation import BODY, Operation, Parameter, Signature
from agora._targets.openapi.specification import PLACEHOLDER
from agora._targets.openapi.styles import Pairs, as_one_text, as_pairs

#: What may stand unencoded in the fixed parts of a path.
PATH_CHARACTERS = "/%:@!$&'()*+,;=~"

#: With `allowReserved`. The characters that would end a value, or change it, are still encoded.
_RESERVED = ":/?@!$'()*,;[]"
_COOKIE_TEXT = re.compile(r"[!#-:<-\[\]-~]*").fullmatch
_TO_STANDARD_BASE64 = str.maketrans("-_", "+/")


@dataclass
class Request:
    """The parts of a request, to which credentials can still be added."""

    method: str
    #: Percent-encoded, and relative to the base path.
    path: str
    #: Each is an encoded `name=value`.
    query: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    def add(self, place: str, pairs: Pairs, safe: str = ",") -> None:
        """Add values to the query, the headers or the cookies. Raises BadValue."""
        for name, text in pairs:
            if place == "query":
                self.query.append(f"{quote(name, safe='')}={quote(text, safe=safe)}")
            elif place == "cookie":
                self._add_cookie(name, text)
            elif is_header(name, text):
                self.headers[name.title()] = text
            else:
                raise BadValue.at((), "a header must be ASCII text on one line")

    def _add_cookie(self, name: str, text: str) -> None:
        if not (is_header(name, "") and _COOKIE_TEXT(text)):
            why = "a cookie must be ASCII text with no space, semicolon, quote or backslash"
            raise BadValue.at((), why)
        earlier = self.headers.get("Cookie")
        self.headers["Cookie"] = f"{earlier}; {name}={text}" if earlier else f"{name}={text}"


def make_request(operation: Operation, arguments: dict[str, Any]) -> Request:
    """Put each argument in its place. Raises BadValue."""
    entry = operation.entry
    signature = operation.signature
    schema = operation.input_schema
    unknown = arguments.keys() - schema["properties"].keys()
    if unknown and schema["additionalProperties"] is False:
        raise BadValue.at((min(unknown),), "the operation has no such argument")
    shapes = Shapes(schema)
    arguments = _in_standard_base64(arguments, shapes.root, shapes)
    template, _, fixed_query = entry.path.partition("?")
    request = Request(entry.method, "", headers={"Accept": operation.result.accept})

    path_values = {}
    for name, parameter in signature.parameters.items():
        try:
            if parameter.place == "path":
                path_values[parameter.name] = _path_value(parameter, arguments.get(name))
            elif arguments.get(name) is not None:
                _add_parameter(request, parameter, arguments[name])
        except BadValue as error:
            raise error.inside(name) from None
    matrices = {each.name for each in signature.parameters.values() if each.style.name == "matrix"}
    request.path = _fill(template, path_values, matrices)
    if fixed_query:
        request.query.insert(0, _fill_query(fixed_query, path_values))
    if in_path := {name: path_values[name] for name in PLACEHOLDER.findall(template)}:
        _refuse_other_readings(operation, in_path)
    _add_body(request, signature, arguments)
    return request


def _add_parameter(request: Request, parameter: Parameter, value: Any) -> None:
    if parameter.is_json:
        value = _json.text_of(value)
    if parameter.place == "header":
        pairs = [(parameter.name, as_one_text(parameter.name, value, parameter.style))]
    else:
        pairs = as_pairs(parameter.name, value, parameter.style)
    if not pairs and as_object(parameter.schema).get("default"):
        raise BadValue.at((), "it cannot be sent empty, so the service would use its default")
    request.add(parameter.place, pairs, _RESERVED if parameter.allows_reserved else ",")


def _add_body(request: Request, signature: Signature, arguments: dict[str, Any]) -> None:
    body = signature.body
    others = {name: value for name, value in arguments.items() if name not in signature.parameters}
    if body is not None and body.record is not None and signature.has_body_fields:
        # Servers that take an object often fail on no body, and `{}` says the same.
        takes_empty = request.method in ("POST", "PUT", "PATCH") and not body.record.required
        if others or body.is_required or (takes_empty and not body.is_nullable):
            request.body, request.headers["Content-Type"] = body.write(others)
    elif body is not None and others and (others[BODY] is not None or body.kind == "json"):
        request.body, request.headers["Content-Type"] = body.write(others[BODY])


def _path_value(parameter: Parameter, value: Any) -> str:
    if parameter.is_json:
        value = _json.text_of(value)
    text = "" if value is None else as_one_text(parameter.name, value, parameter.style)
    # Servers and proxies tidy such steps away, even encoded ones, and so reach another path.
    if any(step in ("", ".", "..") for step in re.split(r"[/\\]", text)):
        raise BadValue.at(
            (), 'a value in a path cannot be empty, or have "", "." or ".." as a step'
        )
    return text


def _fill(template: str, values: dict[str, str], matrices: set[str]) -> str:
    """Return a path with its values filled in, and percent-encoded."""
    pieces = PLACEHOLDER.split(template)
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            pieces[index] = quote(piece, safe=PATH_CHARACTERS)
        else:
            # A matrix is spelt with semicolons. In any other value, some servers would cut there.
            pieces[index] = quote(values[piece], safe=",=;" if piece in matrices else ",=")
    return "".join(pieces)


def _fill_query(template: str, values: dict[str, str]) -> str:
    """Do the same for a query, which some specifications write as part of the path."""
    pieces = PLACEHOLDER.split(template)
    pieces[::2] = [quote(text, safe="%&=,") for text in pieces[::2]]
    pieces[1::2] = [quote(values[name], safe="") for name in pieces[1::2]]
    return "".join(pieces)


def _refuse_other_readings(operation: Operation, values: dict[str, str]) -> None:
    """Refuse values with which the service could misread the path.

    A value may spell the fixed path of another operation, as "me" does in `/users/{name}`. And many
    servers decode `%2F` before they choose a route. The path could then be that of another
    operation, or this one's with other values, if its last parameter takes the rest.
    """
    entry = operation.entry
    template = entry.path.partition("?")[0]
    own_steps = template.split("/")
    steps = PLACEHOLDER.sub(lambda found: values[found[1]], template).split("/")
    with_slash = [name for name, text in values.items() if "/" in text]
    for other, other_steps in operation.spec.routes(entry.method, len(steps)):
        comes_first = bool(with_slash) or _is_more_fixed(other_steps, own_steps)
        if comes_first and _fits(other_steps, steps):
            why = f"the service could take this path for that of {printable(other.id)}"
            raise BadValue.at((with_slash[0] if with_slash else list(values)[-1],), why)

    last_name = PLACEHOLDER.findall(template)[-1]
    takes_the_rest = template.endswith(f"{{{last_name}}}")
    shifted = [name for name in with_slash if name != last_name]
    if shifted and takes_the_rest and _fits(own_steps[:-1], steps[: len(own_steps) - 1]):
        raise BadValue.at((shifted[0],), f"the service could take its slash for the {last_name}'s")


def _is_more_fixed(steps: list[str], other_steps: list[str]) -> bool:
    """Say whether a path has a parameter only where another has, and has fewer of them."""
    places = [{i for i, step in enumerate(each) if "{" in step} for each in (steps, other_steps)]
    return places[0] < places[1]


def _fits(template_steps: list[str], steps: list[str]) -> bool:
    if len(template_steps) != len(steps):
        return False
    pairs = zip(template_steps, steps, strict=True)
    return all("{" in expected or expected == step for expected, step in pairs)


def _in_standard_base64(value: Any, node: Any, shapes: Shapes) -> Any:
    """Respell the bytes in a value that the service takes as base64. Ours are URL-safe."""
    options = shapes.of(node)
    if isinstance(value, str):
        encodings = {o.node.get("contentEncoding") for o in options if o.kind in ("string", "any")}
        return value.translate(_TO_STANDARD_BASE64) if encodings == {"base64"} else value
    if isinstance(value, list):
        array = next((option for option in options if option.kind == "array"), None)
        if array is not None:
            return [_in_standard_base64(v, array.item(i), shapes) for i, v in enumerate(value)]
    objects = [option for option in options if option.kind == "object"]
    if isinstance(value, dict) and objects:
        best = max(objects, key=lambda shape: len(shape.properties.keys() & value.keys()))
        return {key: _in_standard_base64(v, best.field(key), shapes) for key, v in value.items()}
    return value
