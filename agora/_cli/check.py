"""`agora check`."""

import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from agora._cli.output import in_shell_terms, json_option, print_json
from agora._cli.targets import ca_file_option
from agora._errors import AgoraError

NOT_CONFORMANT = 1
COULD_NOT_RUN = 2

_MAX_SECONDS = 86_400


@click.command()
@click.argument("url", required=False)
@click.option("--sender", metavar="COMMAND", help="Test this sender instead of a receiver.")
@click.option("--token", envvar="AGORA_TOKEN", show_envvar=True, help="The receiver's token.")
@click.option(
    "--other-token", envvar="AGORA_OTHER_TOKEN", show_envvar=True, help="A second caller's token."
)
@click.option(
    "--talk",
    is_flag=True,
    help="Also try plain language and negotiation, which may make the receiver use its model.",
)
@click.option(
    "--wait",
    type=click.FloatRange(0, _MAX_SECONDS),
    default=5,
    show_default=True,
    help="The most seconds to wait for something to expire.",
)
@click.option("--only", multiple=True, metavar="ID", help="A requirement (EX-6) or a group (EX).")
@click.option(
    "--timeout",
    type=click.FloatRange(0, _MAX_SECONDS, min_open=True),
    default=30,
    show_default=True,
    help="Seconds for each request, or each run of the command.",
)
@ca_file_option
@json_option
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML here."
)
def check(
    url: str | None, sender: str | None, as_json: bool, junit: Path | None, **options: Any
) -> None:
    """Test the receiver at URL, or a sender, against the specification.

    The report has one verdict for the rules of the Standard, and one for Agora's additions.

    Exits with 0 if it conforms, 1 if a MUST fails, and 2 if nothing could be checked.
    """
    from agora._conformance import checking, reports
    from agora._conformance.messages import CannotRun
    from agora._conformance.suite import shipped_suite

    try:
        if url is not None and sender is None:
            report = checking.check_receiver(shipped_suite(), url, **options)
        elif sender is not None and url is None:
            report = checking.check_sender(
                shipped_suite(), sender, timeout=options["timeout"], only=options["only"]
            )
        else:
            raise click.UsageError("Give a receiver's URL or --sender COMMAND, and not both.")
    except (CannotRun, AgoraError) as error:
        _give_up(in_shell_terms(str(error)), as_json)
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(reports.as_junit(report))
        except OSError as error:
            _give_up(f"Cannot write {junit}: {error.strerror}.", as_json)
    if as_json:
        print_json(reports.as_data(report))
    else:
        click.echo(reports.as_text(report))
    if report.is_empty:
        sys.exit(COULD_NOT_RUN)
    sys.exit(0 if report.conformant else NOT_CONFORMANT)


def _give_up(why: str, as_json: bool) -> NoReturn:
    if as_json:
        print_json({"error": {"code": "could_not_run", "message": why, "details": None}})
    else:
        click.echo(f"Could not run the check: {why}", err=True)
    sys.exit(COULD_NOT_RUN)
