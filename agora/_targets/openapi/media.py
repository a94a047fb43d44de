"""Media types, and which of them hold JSON, text or bytes."""

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
BINARY = "application/octet-stream"

#: The endings of the types that hold text, though their names do not begin with `text/`.
_TEXT_ENDINGS = ("xml", "yaml", "javascript", "ndjson", "jsonl", "graphql", "urlencoded", "jwt")


def essence(media_type: str) -> str:
    """Return a media type without its parameters, in lower case."""
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    name = essence(media_type)
    return name.startswith("text/") or name.endswith(_TEXT_ENDINGS)
