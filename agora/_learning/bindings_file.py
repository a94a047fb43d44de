"""The bindings file: bindings as YAML, to review, to run from, and to import into a store.

An entry that a person writes needs only `task`, `calls`, and its `mapping` or `routine`. Only one
that has its hashes can be imported, since a store knows a binding by those.
"""

import os
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from agora import _json
from agora._errors import printable, setting_error
from agora._json import BadValue
from agora._learning import parser
from agora._learning.bindings.binding import Binding, BindingStore
from agora._learning.bindings.copies import update_copies
from agora._learning.bindings.reviewed import ReviewedBindings
from agora._learning.bindings.yaml_text import YamlLines, as_yaml
from agora._learning.mapping.parse import read_sections, refuse_unknown_keys
from agora._learning.routines.host import has_steps
from agora._learning.routines.sandbox import RoutineFailed, run_routine
from agora._limits import MIB
from agora._store.base import Store
from agora._wire.hashes import hash_of
from agora._wire.metadata import read_yaml

FORMAT = 1
MAX_FILE_BYTES = 64 * MIB
MAX_VALUES = 5_000_000

#: The field that a binding on each rung must have.
_FIELD_OF_RUNG = {"mapped": "mapping", "routine": "routine", "protocol": "document"}


class Imported(NamedTuple):
    """What an import took in."""

    bindings: list[Binding]
    schema_count: int
    #: How many bindings it replaced or deleted for addresses that the file does not name.
    changed_copies: int


def describe_binding(binding: Binding) -> dict[str, Any]:
    """Return a binding's fields as JSON data, without the empty ones."""
    fields = _json.plain_copy(asdict(binding))
    return {
        name: value
        for name, value in fields.items()
        if value or (name == "mapping" and value is not None)
    }


def export_text(store: Store) -> str:
    """Return the bindings file of a store. Denied bindings are left out."""
    bindings = [binding for binding in BindingStore(store).all() if binding.approval != "denied"]
    return file_text(bindings, store.values(parser.KIND))


def file_text(bindings: list[Binding], schemas: dict[str, Any]) -> str:
    """Write a bindings file.

    It is in a fixed order and has no dates or counts, so that a diff shows only real changes. To
    run from a file is to approve it, so an approval is written only where it overrules a check.
    """
    in_order = sorted(bindings, key=lambda each: (each.side, each.task, each.target, each.id))
    entries = [
        describe_binding(each if _states_approval(each) else replace(each, approval=None))
        for each in in_order
    ]
    return as_yaml({"agora_bindings": FORMAT, "bindings": entries, "schemas": schemas})


def _states_approval(binding: Binding) -> bool:
    return bool(binding.failed_checks) or not binding.fingerprint


def read_path(path: str | os.PathLike[str]) -> ReviewedBindings:
    """Read the bindings file from which a sender runs."""
    name = printable(os.fspath(path))
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        where = printable(os.path.abspath(path))
        raise setting_error(f"Cannot read the bindings file {where}: {error.strerror}.") from None
    return _read_file(content, name, f"The bindings file {name} cannot be used")


def import_text(store: Store, content: bytes) -> Imported:
    """Store all that a bindings file holds, as approved. If any of it is wrong, store nothing."""
    file = _read_file(content, "the file", "The bindings file cannot be imported")
    for binding in file.bindings:
        if not (binding.fingerprint and binding.protocol and binding.target):
            raise setting_error(
                f"The binding at {file.place_of(binding)} lacks its fingerprint, protocol or "
                "target, by which a store knows it. Run from the file with Sender(bindings=...)."
            )
    stored = BindingStore(store)
    with store.transaction("import"):
        changed_copies = update_copies(stored, file.bindings)
        for binding in file.bindings:
            stored.save(replace(binding, approval=binding.approval or "approved"))
        for key, entry in file.schemas.items():
            store.put(parser.KIND, key, entry)
    return Imported(file.bindings, len(file.schemas), changed_copies)


def _read_file(content: bytes, name: str, refusal: str) -> ReviewedBindings:
    """Read and check a file. An error begins with `refusal`, and ends with the line at fault."""
    lines = None
    try:
        if len(content) > MAX_FILE_BYTES:
            raise BadValue.at((), f"it is over {MAX_FILE_BYTES:,} bytes")
        text = _json.decode_file(content)
        data = read_yaml(text, MAX_VALUES)[0]
        lines = YamlLines(text)
        _check_format(data)
        bindings = _read_bindings(data.get("bindings") or [])
        schemas = _read_schemas(data.get("schemas") or {})
    except BadValue as error:
        path, _ = error.problems[0]
        where = f" (line {lines.line_at(path)})" if lines and path else ""
        raise setting_error(f"{refusal}: {error}{where}.") from None
    return ReviewedBindings(name, bindings, schemas, lines.line_at)


def _check_format(data: Any) -> None:
    if not isinstance(data, dict) or "agora_bindings" not in data:
        raise BadValue.at((), "it lacks the key agora_bindings, which an export begins with")
    version = data["agora_bindings"]
    if str(version) != str(FORMAT):
        raise BadValue.at((), f"its format is {printable(version)}, and this Agora reads {FORMAT}")
    refuse_unknown_keys(data, ("agora_bindings", "bindings", "schemas"))


def _read_bindings(entries: Any) -> list[Binding]:
    if isinstance(entries, list):
        entries = [_with_defaults(each) if isinstance(each, dict) else each for each in entries]
    try:
        bindings = TypeAdapter(list[Binding]).validate_json(_json.dumps(entries), extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        raise BadValue.at(("bindings", *first["loc"]), first["msg"]) from None
    index_of_key: dict[tuple[str, str], int] = {}
    for index, binding in enumerate(bindings):
        key = (binding.id, "" if binding.fingerprint else binding.task)
        if key in index_of_key:
            why = f"it would replace bindings[{index_of_key[key]}]"
            raise BadValue.at(("bindings", index), why)
        index_of_key[key] = index
        fault = _find_fault(binding)
        if fault is not None:
            raise BadValue.at(("bindings", index), fault)
        read_sections(binding.mapping or {}, ("bindings", index, "mapping"))
    return bindings


def _with_defaults(entry: dict[str, Any]) -> dict[str, Any]:
    """Fill in what a person need not write. A failed check waits for a person unless it says."""
    rung = "routine" if "routine" in entry else "protocol" if "document" in entry else "mapped"
    defaults = {"target": "", "fingerprint": "", "protocol": "", "rung": rung}
    if entry.get("failed_checks") and entry.get("approval") is None:
        entry = {**entry, "approval": "pending"}
    return {**defaults, **entry}


def _read_schemas(schemas: Any) -> dict[str, Any]:
    if not isinstance(schemas, dict):
        raise BadValue.at(("schemas",), "must map each id to a task and an answer")
    for key, entry in schemas.items():
        if not _is_parser_answer(entry):
            raise BadValue.at(("schemas", key), "it needs a task and an answer, with no empty type")
        refuse_unknown_keys(entry["answer"], parser.ANSWER_KEYS, ("schemas", key, "answer"))
    return schemas


def _is_parser_answer(entry: Any) -> bool:
    match entry:
        case {"task": str(), "answer": dict(answer), **others} if not others:
            types = answer.get("types", {})
            return isinstance(types, dict) and all(isinstance(t, str) for t in types.values())
    return False


def _find_fault(binding: Binding) -> str | None:
    """Return why a binding cannot be imported, or None if it can."""
    if binding.rung == "direct":
        return "a direct call needs no binding"
    main_field = _FIELD_OF_RUNG[binding.rung]
    required = [main_field]
    if binding.side == "receiver":
        required.append("document")
    for name in required:
        if getattr(binding, name) is None:
            return f"this {binding.rung} binding lacks its {name}"
    # Calls go by what a binding holds, so its rung must not tell a reviewer something else.
    misleading = ("routine", "document") if binding.rung == "mapped" else ("routine", "mapping")
    for name in misleading:
        if name != main_field and getattr(binding, name) is not None:
            return f"a {binding.rung} binding cannot have a {name}"
    is_typed = binding.side == "sender" and binding.document is None
    if is_typed and not binding.calls and not binding.protocol:
        return "it lacks `calls`, the list of the receiver's tasks that it calls"
    if is_typed and len(binding.calls) > 1 and not has_steps(binding.routine or ""):
        return "only a routine that uses call(task, arguments) can call several tasks"
    if binding.approval == "denied":
        return "it is marked as denied, and importing it would approve it"
    if binding.routine is not None:
        try:
            _load_routine(binding.routine)
        except RoutineFailed as failure:
            return f"its routine cannot be loaded ({failure})"
    if binding.document is not None and hash_of(binding.document) != binding.protocol:
        return "its document has been changed, and no longer has the hash under `protocol`"
    return None


def _load_routine(code: str) -> None:
    """Check that a routine compiles and defines `run`, without calling that.

    This is done in the sandbox, whose Python is not the host's.
    """
    run_routine(f"{code}\nrun\ndef run(value): pass", None, "send", lambda *_: None)
