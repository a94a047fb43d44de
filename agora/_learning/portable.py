"""Bindings as a file that a person can review, and that another store can take in."""

from dataclasses import asdict, replace
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from agora import _json
from agora._errors import printable, setting_error
from agora._json import BadValue
from agora._learning import parser
from agora._learning.bindings import Binding, Bindings
from agora._store.base import Store
from agora._wire.hashes import hash_of
from agora._wire.metadata import read_yaml

FORMAT = 1
MAX_VALUES = 5_000_000


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Code and documents stand as blocks; text that any YAML could take for a number is quoted.
        style = "|" if "\n" in data else "'" if data[:1] in "+-.0123456789" else None
        if any(c in data for c in "\x85\u2028\u2029"):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def describe(binding: Binding) -> dict[str, Any]:
    fields = {**asdict(binding), "calls": list(binding.calls)}
    return {name: value for name, value in fields.items() if value not in (None, [])}


def export_text(store: Store) -> str:
    """In a fixed order and without dates or counts, so that a diff shows only real changes."""
    bindings = sorted(Bindings(store).all(), key=lambda b: (b.side, b.task, b.target, b.id))
    kept = [describe(replace(b, approval=None)) for b in bindings if b.approval != "denied"]
    return as_yaml(
        {"agora_bindings": FORMAT, "bindings": kept, "schemas": store.values(parser.KIND)}
    )


def import_text(store: Store, content: bytes) -> tuple[int, int]:
    """Take in all of a file or none of it. Returns the numbers of bindings and schemas."""
    try:
        data = read_yaml(_json.decode_file(content), MAX_VALUES)[0]
        bindings, schemas = _read(data)
    except BadValue as error:
        raise setting_error(f"The bindings file cannot be imported: {error}.") from None
    with store.transaction("import"):
        for binding in bindings:
            Bindings(store).save(replace(binding, approval="approved"))
        for key, entry in schemas.items():
            store.put(parser.KIND, key, entry)
    return len(bindings), len(schemas)


def _read(data: Any) -> tuple[list[Binding], dict[str, Any]]:
    if not isinstance(data, dict) or "agora_bindings" not in data:
        raise BadValue.at((), "it lacks the key agora_bindings, which an export begins with")
    if data["agora_bindings"] != FORMAT:
        raise BadValue.at(
            (), f"its format is {printable(data['agora_bindings'])}, and this Agora reads {FORMAT}"
        )
    if unknown := data.keys() - {"agora_bindings", "bindings", "schemas"}:
        raise BadValue.at((min(unknown),), "no such key")
    try:
        listed = _json.dumps(data.get("bindings") or [])
        bindings = TypeAdapter(list[Binding]).validate_json(listed, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        raise BadValue.at(("bindings", *first["loc"]), first["msg"]) from None
    for index, binding in enumerate(bindings):
        if fault := _fault(binding):
            raise BadValue.at(("bindings", index), fault)
    schemas = data.get("schemas") or {}
    if not isinstance(schemas, dict) or not all(
        isinstance(entry, dict) and entry.keys() == {"task", "answer"} for entry in schemas.values()
    ):
        raise BadValue.at(("schemas",), "each needs a task and an answer")
    return bindings, schemas


def _fault(binding: Binding) -> str:
    needs = {"mapped": "mapping", "routine": "routine", "protocol": "document"}[binding.rung]
    if (
        getattr(binding, "document" if binding.side == "receiver" else needs) is None
        or getattr(binding, needs) is None
    ):
        return f"this {binding.rung} binding lacks its {needs} or document"
    if binding.document is not None and hash_of(binding.document) != binding.protocol:
        return "its document has been changed, and no longer has the hash under `protocol`"
    return ""
