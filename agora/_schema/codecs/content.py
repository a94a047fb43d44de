"""A result that came as text or as a file, and not as JSON."""

import base64
from typing import Self

from agora._json import BadValue
from agora._schema.json_schema.shapes import Shapes
from agora._schema.json_schema.walk import Schema


class Content(str):
    """The body of a reply, as JSON data: its text, or else its bytes in base64.

    Both are strings in JSON. This remembers which it is, so that a caller who wants bytes never
    gets a text decoded as base64, and one who wants text never gets base64.

    Attributes:
        raw: The body as it came.
        is_text: Whether the string is the body's own text.
    """

    raw: bytes
    is_text: bool

    @classmethod
    def of_text(cls, text: str, raw: bytes) -> Self:
        content = cls(text)
        content.raw = raw
        content.is_text = True
        return content

    @classmethod
    def of_bytes(cls, raw: bytes) -> Self:
        content = cls(base64.urlsafe_b64encode(raw).decode())
        content.raw = raw
        content.is_text = False
        return content

    def read_as(self, schema: Schema) -> str | bytes:
        """Return the value that stands for this body under a caller's schema. Raises BadValue."""
        shapes = Shapes(schema).of(schema)
        strings = [shape for shape in shapes if shape.kind == "string"]
        takes_bytes = any(shape.format == "base64" for shape in strings)
        takes_text = any(shape.format != "base64" for shape in strings)
        if takes_bytes and takes_text:
            raise BadValue.at((), "a reply that is not JSON can be read as str or bytes, not both")
        if takes_bytes:
            return str(self.of_bytes(self.raw))
        if takes_text and not self.is_text:
            raise BadValue.at((), "the reply is a file and not text, so it must be read as bytes")
        takes_anything = any(shape.kind == "any" for shape in shapes)
        return self.raw if takes_anything and not self.is_text else str(self)
