"""A protocol document as agora-protocol holds one."""

from collections.abc import Iterable, Mapping
from typing import Any

from agora._wire.document import require_text
from agora._wire.hashes import as_base64, hash_of
from agora._wire.prose import read_prose


class Protocol:
    """A document's text, where to get it, and its metadata (by default, read from the text)."""

    def __init__(
        self,
        protocol_document: str,
        sources: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        require_text(protocol_document)
        if metadata is None:
            document = read_prose(protocol_document)
            metadata = {
                "name": document.name or "Unnamed protocol",
                "description": document.description or "No description provided",
                "multiround": document.multiround,
            }
        self.protocol_document = protocol_document
        self.sources = list(sources)
        self.metadata = dict(metadata)

    @property
    def hash(self) -> str:
        """The document's SHA-1 in base64, as agora-protocol spells it."""
        return as_base64(hash_of(self.protocol_document))

    def __str__(self) -> str:
        return f"Protocol {self.hash}\n{self.protocol_document}"
