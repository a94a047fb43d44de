"""Start the clock receiver in another process, and call its tasks over HTTP."""

import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

import agora

sender = agora.Sender()


class Window(BaseModel):
    start: datetime
    end: datetime


@sender.task
def convert_time(when: datetime, zone: str) -> datetime:
    """Give the same instant on another zone's clock."""


@sender.task
def day_length(day: date, zone: str) -> timedelta:
    """Say how long a calendar day lasts in a zone."""


@sender.task
def shared_hours(day: date, zones: list[str]) -> Window | None:
    """Find when offices in all the zones are open."""


def show(url: str) -> None:
    noon = datetime(2030, 3, 31, 12, tzinfo=UTC)
    print("Noon UTC in Kathmandu:", convert_time(noon, "Asia/Kathmandu", target=url))
    print("31 March 2030 in Oslo lasts", day_length.at(url)(noon.date(), "Europe/Oslo"))
    for zones in (["Europe/Oslo", "America/New_York"], ["Asia/Tokyo", "America/New_York"]):
        window = shared_hours.at(url)(date(2030, 3, 20), zones)
        hours = f"{window.start:%H:%M} to {window.end:%H:%M} UTC" if window else "none"
        print(f"Office hours shared by {' and '.join(zones)}: {hours}")
    try:
        day_length.at(url)(noon.date(), "Mars/Olympus")
    except agora.TaskError as error:
        print(f"A coded error, {error.code}: {error}")


if __name__ == "__main__":
    clock = Path(__file__).with_name("clock.py")
    command = [sys.executable, "-m", "agora", "serve", str(clock), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            banner = server.stdout.readline()
            print(banner, end="")
            show(re.search(r"http://\S+", banner)[0])
        finally:
            server.terminate()
