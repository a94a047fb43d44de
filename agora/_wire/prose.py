"""Prose protocols as agora-protocol's models write them, which is not always to the standard."""

import contextlib
import functools
from dataclasses import replace

from agora._errors import AgoraError
from agora._wire.document import MAX_DOCUMENT_BYTES, Document, read_document
from agora._wire.hashes import hash_of


def read_prose(text: str) -> Document:
    """That package takes whatever lies between the first two `---` for the metadata.

    So a title or a code fence may come first, and its sender holds to such a document for good.
    """
    with contextlib.suppress(AgoraError):
        if (document := read_document(text)).name:
            return document
    parts = text.split("---", 2)
    if len(parts) == 3 and len(text) <= MAX_DOCUMENT_BYTES:
        with contextlib.suppress(AgoraError):
            return replace(read_document(f"{parts[1]}\n---\n"), text=text, hash=hash_of(text))
    return read_document(text)


@functools.lru_cache(maxsize=256)
def is_standard(text: str) -> bool:
    """Whether a peer that knows only the standard reads it as we do."""
    try:
        return read_document(text) == read_prose(text)
    except AgoraError:
        return False
