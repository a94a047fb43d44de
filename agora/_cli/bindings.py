"""`agora bindings`."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import click

from agora._cli.output import echo_text, json_option, print_json, reporting_errors
from agora._errors import printable, setting_error
from agora._learning import copies, parser, portable, setbacks
from agora._learning.bindings import TRAIL, Binding, Bindings
from agora._limits import MIB
from agora._store.base import Store
from agora._store.opening import DEFAULT_PATH, locate, open_store
from agora._store.sqlite import SqliteStore

MAX_FILE_BYTES = 64 * MIB

Command = Callable[..., None]

_store_option = click.option("--store", help=f"Default: AGORA_STORE, else {DEFAULT_PATH}.")


def _on_store(*, creates: bool = False) -> Callable[[Command], Command]:
    """Give a command `--store`, and call it with that store, open."""

    def decorate(command: Command) -> Command:
        @_store_option
        @functools.wraps(command)
        def opened(store: str | None, **rest: Any) -> None:
            with reporting_errors(rest.get("as_json", False)):
                named = store or click.get_current_context().obj or os.environ.get("AGORA_STORE")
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


@click.group(invoke_without_command=True)
@_store_option
@click.pass_context
def bindings(context: click.Context, store: str | None) -> None:
    """Review what a model has learnt. With no command, list it."""
    context.obj = store
    if context.invoked_subcommand is None:
        context.invoke(list_bindings)


@bindings.command("list")
@json_option
@_on_store()
def list_bindings(store: Store, as_json: bool) -> None:
    """List the bindings, the parser's schemas, and what could not be learnt."""
    found = sorted(Bindings(store).all(), key=lambda b: (b.side, b.task, b.target))
    schemas, unlearnt = store.values(parser.KIND), setbacks.listed(store)
    if as_json:
        described = [{"id": b.id, **portable.describe(b)} for b in found]
        print_json({"bindings": described, "schemas": schemas, "setbacks": unlearnt})
        return
    rows: list[tuple[str, ...]] = [
        (
            b.id,
            b.side,
            b.rung + " (denied)" * (b.approval == "denied"),
            printable(b.task, 60),
            printable(b.target),
        )
        for b in found
    ]
    rows += [
        (key, "parser", "schema", printable(entry["task"], 60), "")
        for key, entry in schemas.items()
    ]
    rows += [
        (s["id"], s["side"], f"({s['state']})", printable(s["task"], 60), printable(s["target"]))
        for s in unlearnt
    ]
    if not rows:
        click.echo("Nothing has been learnt in this store.")
        return
    rows.insert(0, ("ID", "SIDE", "RUNG", "TASK", "TARGET"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _select(
    store: Store, name: str | None
) -> tuple[list[Binding], dict[str, Any], list[dict[str, Any]]]:
    """What has that id or task; everything, for None."""
    found = [b for b in Bindings(store).all() if name in (None, b.id, b.task)]
    schemas = {k: v for k, v in store.values(parser.KIND).items() if name in (None, k, v["task"])}
    unlearnt = [s for s in setbacks.listed(store) if name in (None, s["id"], s["task"])]
    if name is not None and not (found or schemas or unlearnt):
        raise setting_error(
            f"Nothing in the store has the id or task {name!r}. See agora bindings list."
        )
    return found, schemas, unlearnt


@bindings.command()
@click.argument("name", metavar="ID_OR_TASK")
@_on_store()
def show(store: Store, name: str) -> None:
    """Print a binding whole: its mapping, routine or protocol; or why it was not learnt."""
    found, schemas, unlearnt = _select(store, name)
    entries = [{"id": b.id, **portable.describe(b)} for b in found]
    entries += [{"id": key, **entry} for key, entry in schemas.items()]
    echo_text("---\n".join(map(portable.as_yaml, entries + unlearnt)).rstrip())


@bindings.command()
@click.argument("name", metavar="[ID_OR_TASK]", required=False)
@click.option("--all", "everything", is_flag=True, help="Forget everything, failures too.")
@_on_store()
def forget(store: Store, name: str | None, everything: bool) -> None:
    """Drop a binding, a non-match or a failure, so that it is learnt again."""
    if (name is None) != everything:
        raise click.UsageError("Give an id or a task, or else --all.")
    found, schemas, unlearnt = _select(store, name)
    found = copies.with_copies(Bindings(store), found)  # or the next call would copy one back
    for binding in found:
        Bindings(store).forget(binding)
    for key in schemas:
        store.delete(parser.KIND, key)
    for setback in unlearnt:
        setbacks.clear(store, setback["id"])
    for kind in TRAIL if everything else ():
        for key in store.values(kind):
            store.delete(kind, key)
    click.echo(
        f"Forgot {_counted(len(found), 'binding')}, {_counted(len(schemas), 'schema')} "
        f"and {_counted(len(unlearnt), 'setback')}."
    )


@bindings.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True), default="-")
@_on_store()
def export(store: Store, file: str) -> None:
    """Write everything learnt to FILE, or to standard output, as YAML."""
    content = portable.export_text(store).encode()
    if file == "-":
        click.echo(content, nl=False)
        return
    if Path(file).is_file() and not any(_select(store, None)[:2]):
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
    """Take in an exported FILE. Its bindings count as approved."""
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise setting_error(f"The file is over {MAX_FILE_BYTES:,} bytes.")
    found, schemas, corrected = portable.import_text(store, content)
    click.echo(f"Imported {_counted(len(found), 'binding')} and {_counted(schemas, 'schema')}.")
    if corrected:
        click.echo(f"They supersede {_counted(corrected, 'binding')} for another address.")
    for one, other in copies.disagreements(found):
        click.echo(
            f"Warning: the bindings of {printable(one.task)} for {printable(one.target)} and "
            f"{printable(other.target)} are for the same document, yet differ. Each address keeps "
            "its own. If you corrected one, delete the other from the file and import it again.",
            err=True,
        )
