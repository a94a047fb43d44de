"""A file as a value: in a task's arguments or result, a message, or a tool's result."""

import base64
import mimetypes
import os
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

UNKNOWN_TYPE = "application/octet-stream"
#: The images that models take.
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True)
class File:
    """A file with its media type. An agent takes images in this form, and A2A carries any file so.

    Attributes:
        data: Its content, or None if only its `url` is known.
        media_type: Such as "image/png".
        name: Its name, as its sender gave it. Check that before you use it in a path.
        url: Where its sender says that it is. Agora never fetches that.
        type: Always "file". It tells a file from other objects in JSON.
    """

    data: bytes | None = field(default=None, repr=False)
    media_type: str = UNKNOWN_TYPE
    _: KW_ONLY
    name: str | None = None
    url: str | None = None
    type: Literal["file"] = field(default="file", repr=False)

    # The schema's description counts towards a task's hash, so it must not be the docstring.
    __pydantic_config__: ClassVar[Any] = {"json_schema_extra": {"description": "A file."}}

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file, and take its media type from its extension."""
        location = Path(path)
        media_type = mimetypes.guess_type(location.name)[0] or UNKNOWN_TYPE
        return cls(location.read_bytes(), media_type, name=location.name)


def file_in(value: Any) -> File | None:
    """Return the `File` whose JSON form this is, or None for any other JSON data."""
    match value:
        case {
            "type": "file",
            "data": str() | None as data,
            "media_type": str(media_type),
            "name": str() | None as name,
            "url": str() | None as url,
        } if len(value) == 5:
            try:
                return File(
                    None if data is None else from_base64(data), media_type, name=name, url=url
                )
            except ValueError:
                return None
    return None


def with_files(value: Any) -> Any:
    """Make a `File` of JSON data that is one, or of each such item of a list."""
    if isinstance(value, list):
        return [file_in(item) or item for item in value]
    return file_in(value) or value


def from_base64(text: str) -> bytes:
    """Decode base64 in either alphabet, with or without padding. Raises ValueError."""
    bare = text.rstrip("=")
    return base64.b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True)
