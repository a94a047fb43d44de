"""`agora bindings`: the commands that review, approve and move what was learnt."""

import contextlib
import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import click

from agora._cli.output import echo_text, json_option, print_json, reporting_errors
from agora._errors import printable, setting_error
from agora._learning import parser
from agora._learning.bindings.binding import LEARNING_KINDS, Binding, BindingStore
from agora._learning.bindings.copies import disagreements, with_copies
from agora._learning.bindings.progress import forget_progress, list_failures
from agora._learning.bindings.yaml_text import as_yaml
from agora._learning.bindings_file import MAX_FILE_BYTES, describe_binding, export_text, import_text
from agora._store.base import Store
from agora._store.opening import DEFAULT_PATH, locate, open_store
from agora._store.sqlite import SqliteStore

Command = Callable[..., None]

_store_option = click.option("--store", help=f"Default: AGORA_STORE, else {DEFAULT_PATH}.")


class _Selection(NamedTuple):
    """Some of what a store has learnt, or has failed to learn."""

    bindings: list[Binding]
    #: The parser's answers, by their ids.
    schemas: dict[str, Any]
    failures: list[dict[str, Any]]


def _on_store(*, creates: bool = False) -> Callable[[Command], Command]:
    """Give a command `--store`, and call it with that store, open."""

    def decorate(command: Command) -> Command:
        @_store_option
        @functools.wraps(command)
        def opened(store: str | None, **rest: Any) -> None:
            with reporting_errors(rest.get("as_json", False)):
                group_option = click.get_current_context().obj
                named = store or group_option or os.environ.get("AGORA_STORE")
                with contextlib.closing(open_store(locate(named))) as found:
                    if named and not creates:  # a mistyped name must not pass for an empty store
                        _require_existing(found)
                    command(found, **rest)

        return opened

    return decorate


def _require_existing(store: Any) -> None:
    if not store.exists():
        is_file = isinstance(store, SqliteStore)
        where = f"at {store.path}" if is_file else f"in the schema {store.schema}"
        raise setting_error(f"There is no store {where}. Check --store or AGORA_STORE.")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND] [ARGS]...")
@_store_option
@click.pass_context
def bindings(context: click.Context, store: str | None) -> None:
    """Review what a model has learnt. With no command, list it.

    These commands work on a store, and not on a URL. If the store that you name does not exist,
    `import` makes it, and the others exit with 2.
    """
    context.obj = store
    if context.invoked_subcommand is None:
        context.invoke(list_bindings)


@bindings.command("list")
@json_option
@_on_store()
def list_bindings(store: Store, as_json: bool) -> None:
    """List the bindings, the parser's schemas, and what could not be learnt."""
    selected = _select(store, None)
    selected.bindings.sort(key=lambda binding: (binding.side, binding.task, binding.target))
    if as_json:
        described = [_with_id(binding) for binding in selected.bindings]
        print_json(
            {"bindings": described, "schemas": selected.schemas, "setbacks": selected.failures}
        )
        return
    rows = _table_rows(selected)
    if not rows:
        click.echo("Nothing has been learnt in this store.")
        return
    rows.insert(0, ("ID", "SIDE", "RUNG", "TASK", "TARGET"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _table_rows(selected: _Selection) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for binding in selected.bindings:
        rung: str = binding.rung
        if binding.approval in ("denied", "pending"):
            rung += f" ({binding.approval})"
        rows.append((binding.id, binding.side, rung, binding.task, binding.target))
    for key, entry in selected.schemas.items():
        rows.append((key, "parser", "schema", entry["task"], ""))
    for failure in selected.failures:
        state = f"({failure['state']})"
        rows.append((failure["id"], failure["side"], state, failure["task"], failure["target"]))
    return [(*start, printable(task, 60), printable(target)) for *start, task, target in rows]


def _with_id(binding: Binding) -> dict[str, Any]:
    return {"id": binding.id, **describe_binding(binding)}


def _select(store: Store, name: str | None) -> _Selection:
    """Return all that has `name` as its id or its task. For None, return everything."""

    def is_named(key: str, task: str) -> bool:
        return name in (None, key, task)

    schemas = store.values(parser.KIND)
    selected = _Selection(
        [binding for binding in BindingStore(store).all() if is_named(binding.id, binding.task)],
        {key: entry for key, entry in schemas.items() if is_named(key, entry["task"])},
        [failure for failure in list_failures(store) if is_named(failure["id"], failure["task"])],
    )
    if name is not None and not any(selected):
        raise setting_error(
            f"Nothing in the store has the id or task {name!r}. See agora bindings list."
        )
    return selected


@bindings.command()
@click.argument("name", metavar="ID_OR_TASK")
@_on_store()
def show(store: Store, name: str) -> None:
    """Print a binding whole: its mapping, routine or protocol; or why it was not learnt."""
    selected = _select(store, name)
    entries = [_with_id(binding) for binding in selected.bindings]
    entries += [{"id": key, **entry} for key, entry in selected.schemas.items()]
    entries += selected.failures
    entries += [_with_id(binding) for binding in _refused(store, selected)]
    echo_text("---\n".join(map(as_yaml, entries)).rstrip())


@bindings.command()
@click.argument("name", metavar="ID_OR_TASK")
@_on_store()
def approve(store: Store, name: str) -> None:
    """Let a binding run: one that writes, or one that a check refused."""
    selected = _select(store, name)
    waiting = [each for each in selected.bindings if each.approval != "approved"]
    waiting += _refused(store, selected)
    if not waiting:
        raise setting_error(f"No binding for {name!r} waits for approval.")
    if len(waiting) > 1:
        ids = ", ".join(f"{each.id} ({printable(each.target)})" for each in waiting)
        raise setting_error(f"Several bindings for {name!r} wait. Name one by its id: {ids}.")
    BindingStore(store).approve(waiting[0])
    echo_text(f"{replace(waiting[0], approval='approved')}\nIt is approved.")


def _refused(store: Store, selected: _Selection) -> list[Binding]:
    """Return the proposals that checks refused, in the failures that are selected."""
    proposals = (BindingStore(store).refused(failure["id"]) for failure in selected.failures)
    return [proposal for proposal in proposals if proposal is not None]


@bindings.command()
@click.argument("name", metavar="[ID_OR_TASK]", required=False)
@click.option("--all", "everything", is_flag=True, help="Forget everything, failures too.")
@_on_store()
def forget(store: Store, name: str | None, everything: bool) -> None:
    """Drop a binding, a non-match or a failure, so that it is learnt again."""
    if (name is None) != everything:
        raise click.UsageError("Give an id or a task, or else --all.")
    selected = _select(store, name)
    stored = BindingStore(store)
    forgotten = with_copies(stored, selected.bindings)  # or the next call would copy one back
    for binding in forgotten:
        stored.forget(binding)
    for key in selected.schemas:
        store.delete(parser.KIND, key)
    for failure in selected.failures:
        forget_progress(store, failure["id"])
    if everything:
        for kind in LEARNING_KINDS:
            for key in store.values(kind):
                store.delete(kind, key)
    click.echo(
        f"Forgot {_counted(len(forgotten), 'binding')}, "
        f"{_counted(len(selected.schemas), 'schema')} "
        f"and {_counted(len(selected.failures), 'setback')}."
    )


@bindings.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True), default="-")
@_on_store()
def export(store: Store, file: str) -> None:
    """Write everything learnt to FILE, or to standard output, as YAML."""
    content = export_text(store).encode()
    if file == "-":
        click.echo(content, nl=False)
        return
    learnt = _select(store, None)
    if Path(file).is_file() and not (learnt.bindings or learnt.schemas):
        raise setting_error(
            f"Nothing has been learnt in this store, so {file} was left as it is. Check --store."
        )
    try:
        Path(file).write_bytes(content)
    except OSError as error:
        raise setting_error(f"Cannot write {file}: {error.strerror}.") from None


@bindings.command("import")
@click.argument("file", type=click.File("rb"))
@_on_store(creates=True)
def import_bindings(store: Store, file: BinaryIO) -> None:
    """Take in an exported FILE. Its bindings count as approved.

    FILE may be -, for standard input. If it has a fault, nothing is imported.
    """
    content = file.read(MAX_FILE_BYTES + 1)
    imported = import_text(store, content)
    click.echo(
        f"Imported {_counted(len(imported.bindings), 'binding')} "
        f"and {_counted(imported.schema_count, 'schema')}."
    )
    if imported.changed_copies:
        superseded = _counted(imported.changed_copies, "binding")
        click.echo(f"They supersede {superseded} for another address.")
    for one, other in disagreements(imported.bindings):
        click.echo(
            f"Warning: the bindings of {printable(one.task)} for {printable(one.target)} and "
            f"{printable(other.target)} are for the same document, yet differ. Each address keeps "
            "its own. If you corrected one, delete the other from the file and import it again.",
            err=True,
        )
