"""Reading a receiver's `/wellknown`, which holds the sources of each document under its hash."""

from typing import Any

from agora._errors import AgoraError, ErrorCode, printable
from agora._schema.notes import LISTING_KEY, Notes, as_object
from agora._targets.catalog import Catalog
from agora._wire.document import Document, read_document
from agora._wire.hashes import canonical
from agora._wire.sources import text_from
from agora._wire.task_spec import TaskSpec

MAX_DOCUMENTS = 20_000
MAX_VALUES = 2_000_000


def read_listing(listing: dict[str, Any]) -> Catalog:
    """Make the catalog of a listing. A document that cannot be read is skipped."""
    entries = dict(listing)
    notes = as_object(entries.pop(LISTING_KEY, None))
    if isinstance(entries.get("protocols"), dict):  # as the paper's demo wraps it
        entries = entries["protocols"]

    tasks: list[TaskSpec] = []
    prose: dict[str, Document] = {}
    skipped: list[str] = []
    values_read = 0
    for count, (spelling, sources) in enumerate(entries.items()):
        if count >= MAX_DOCUMENTS or values_read > MAX_VALUES:
            raise AgoraError(
                f"The receiver lists over {MAX_DOCUMENTS:,} documents, or over "
                f"{MAX_VALUES:,} values of metadata.",
                code=ErrorCode.TOO_LARGE,
            )
        is_readable = isinstance(sources, list) and all(isinstance(s, str) for s in sources)
        text = text_from(sources, canonical(spelling)) if is_readable else None
        if text is None:
            skipped.append(f"{printable(spelling, 40)}: no source holds text with that hash")
            continue
        try:
            document = read_document(text)
        except AgoraError as error:
            skipped.append(f"{printable(spelling, 40)}: {error}")
            values_read += len(text) // 2  # the most that it could have held
            continue
        values_read += document.size
        if task := _task_in(document, spelling, notes.get(spelling)):
            tasks.append(task)
        else:
            prose[document.hash] = document
    return Catalog(tasks, prose.values(), skipped)


def _task_in(document: Document, spelling: str, notes: Any) -> TaskSpec | None:
    offer = document.task
    if offer is None:
        return None
    return TaskSpec(
        id=offer.id,
        description=document.description,
        schemas=offer,
        version=document.hash,
        supports_runs=document.has_runs,
        notes=Notes.from_json(notes),
        errors=_errors_in(offer.errors),
        spelling=spelling,
    )


def _errors_in(listed: Any) -> list[dict[str, Any]]:
    """Return the declared errors that have a code."""
    if not isinstance(listed, list):
        return []
    return [error for error in listed if isinstance(as_object(error).get("code"), str)]
