"""A request's body: choosing its media type, describing it as a schema, and writing it."""

import base64
import binascii
import mimetypes
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from urllib3 import encode_multipart_formdata

from agora import _json
from agora._json import BadValue
from agora._schema.json_schema.shapes import Shape, Shapes
from agora._schema.json_schema.walk import Schema
from agora._schema.notes import as_object
from agora._targets.openapi import media
from agora._targets.openapi.schemas import BYTES, SchemaConverter, is_file
from agora._targets.openapi.specification import as_text
from agora._targets.openapi.styles import Pairs, Style, as_pairs, as_plain_text

#: A multipart body takes a file's name in a field of its own, which ends with this.
FILENAME_SUFFIX = "_filename"

_STRUCTURED = ("json", "form", "multipart")
#: Where an operation takes several kinds of body, the first of these is sent.
_PREFERENCE = (*_STRUCTURED, "text", "bytes")


@dataclass
class Body:
    """The body that an operation takes.

    Attributes:
        kind: One of `_PREFERENCE`.
        schema: The converted schema of the whole body, without its definitions.
        record: The same, if the body is one plain object, whose fields can each be an argument.
        encodings: How each field of a form or of a multipart body is written.
        files: The fields of a multipart body that hold bytes.
        filenames: By each of those that holds one file: the field that we add for its name.
    """

    kind: str
    media_type: str
    is_required: bool
    schema: Any
    is_nullable: bool
    record: Shape | None = None
    encodings: dict[str, Any] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)
    filenames: dict[str, str] = field(default_factory=dict)

    def write(self, value: Any) -> tuple[bytes, str]:
        """Return the bytes of a value, and their content type. Raises BadValue."""
        if self.kind == "json":
            return _json.dumps(value), self.media_type
        if self.kind == "bytes":
            return _decoded(value), self.media_type
        if self.kind == "text" or isinstance(value, str):
            return as_plain_text(value).encode(), f"{media.essence(self.media_type)}; charset=utf-8"
        if not isinstance(value, dict):
            raise BadValue.at((), "a form must be an object")
        if self.kind == "form":
            pairs = [pair for name in value for pair in self._pairs(name, value[name])]
            return urlencode(pairs).encode(), media.FORM
        names = [name for name in value if name not in self.filenames.values()]
        return encode_multipart_formdata([part for n in names for part in self._parts(n, value)])

    def _pairs(self, name: str, value: Any) -> Pairs:
        """Spell a field of a form. With no stated style, an object is JSON, and a list repeats."""
        encoding = as_object(self.encodings.get(name))
        is_json = media.is_json(as_text(encoding.get("contentType"))) or isinstance(value, dict)
        if is_json and value is not None and not _has_style(encoding):
            return [(name, as_plain_text(value))]
        try:
            return as_pairs(name, value, Style.of(encoding, "form"))
        except BadValue as error:
            raise error.inside(name) from None

    def _parts(self, name: str, fields: dict[str, Any]) -> list[tuple[str, Any]]:
        """Return the parts of a multipart body for one field, in the form that urllib3 takes."""
        value = fields[name]
        encoding = as_object(self.encodings.get(name))
        stated_type = _one_media_type(as_text(encoding.get("contentType")))
        if value is None:
            return []
        if name in self.files:
            filename = fields.get(self.filenames.get(name, "")) or name
            content_type = stated_type or mimetypes.guess_type(filename)[0] or media.BINARY
            contents = value if isinstance(value, list) else [value]
            return [(name, (filename, _decoded(each), content_type)) for each in contents]
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict) for item in items) and not _has_style(encoding):
            stated_type = stated_type or media.JSON
        return [(key, (None, text, stated_type or None)) for key, text in self._pairs(name, value)]


def read_body(definition: dict[str, Any], converter: SchemaConverter) -> Body | None:
    """Read a `requestBody`. Return None if it lists no media type. Raises BadValue."""
    content = as_object(definition.get("content"))
    if not content:
        return None
    media_type = min(content, key=lambda name: _PREFERENCE.index(_kind_of(name)))
    offer = as_object(content[media_type])
    schema = converter.convert(offer.get("schema"))
    shapes = Shapes(converter.with_definitions(schema))
    options = [shape for shape in shapes.of(shapes.root) if shape.kind != "null"]

    kind = _kind_of(media_type)
    if len(options) == 1 and is_file(options[0].node):
        kind = "bytes"
    elif "*" in media_type and any(shape.kind in ("object", "array") for shape in options):
        kind = "json"
    fallback_type = {"json": media.JSON, "text": "text/plain"}.get(kind, media.BINARY)
    body = Body(
        kind,
        _one_media_type(media_type) or fallback_type,
        is_required=definition.get("required") is True,
        schema={"bytes": BYTES, "text": {"type": "string"}}.get(kind, schema),
        is_nullable=len(options) < len(shapes.of(shapes.root)),
        encodings=as_object(offer.get("encoding")),
    )
    if kind == "multipart":
        options = [_with_files(shape, shapes, body) for shape in options]
        body.schema = {"anyOf": [shape.node for shape in options] or [False]}
    if kind in _STRUCTURED and len(options) == 1 and _is_record(options[0]):
        body.record = options[0]
    return body


def _kind_of(media_type: str) -> str:
    if media.is_json(media_type):
        return "json"
    forms = {media.FORM: "form", media.MULTIPART: "multipart"}
    return forms.get(media.essence(media_type), "text" if media.is_text(media_type) else "bytes")


def _one_media_type(stated: str) -> str:
    """Return what a specification states if it is fit for a header, and is no list or range."""
    is_one = stated.isascii() and stated.isprintable() and not {"*", ","} & set(stated)
    return stated if is_one else ""


def _is_record(shape: Shape) -> bool:
    """Say whether a shape is an object that names its fields, even if it has none."""
    is_closed = shape.node.get("additionalProperties") is False
    return shape.kind == "object" and (bool(shape.properties) or is_closed)


def _has_style(encoding: dict[str, Any]) -> bool:
    return "style" in encoding or "explode" in encoding


def _with_files(shape: Shape, shapes: Shapes, body: Body) -> Shape:
    """Return a multipart body's object with its files as bytes, and note those in `body`."""
    fields = dict(shape.properties)
    for name, node in shape.properties.items():
        options = shapes.of(node)
        lists = [option for option in options if option.kind == "array"]
        about = {"description": text} if (text := shapes.description(node)) else {}
        if any(is_file(option.node) for option in options):
            fields[name] = {**BYTES, **about}
            body.files.add(name)
            if name + FILENAME_SUFFIX not in shape.properties:
                body.filenames[name] = name + FILENAME_SUFFIX
                fields[name + FILENAME_SUFFIX] = {"type": "string"}
        elif any(is_file(item.node) for each in lists for item in shapes.of(each.item(0))):
            fields[name] = {"type": "array", "items": BYTES, **about}
            body.files.add(name)
    rest: Schema = {key: value for key, value in shape.node.items() if key != "$defs"}
    return Shape(shape.kind, {**rest, "properties": fields} if fields else rest)


def _decoded(value: Any) -> bytes:
    """Return the bytes that an argument holds as base64."""
    try:
        return base64.b64decode(value, altchars=b"-_", validate=True)
    except (binascii.Error, TypeError, ValueError):
        raise BadValue.at((), "a file must be bytes, or base64 in JSON") from None
