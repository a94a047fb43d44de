"""A receiver that does time-zone arithmetic. Serve it: agora serve examples/timezones/clock.py"""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AwareDatetime, BaseModel

import agora

receiver = agora.Receiver(name="clock")
ZONES = available_timezones()


class Window(BaseModel):
    start: datetime
    end: datetime


def find_zone(name: str) -> ZoneInfo:
    if name not in ZONES:
        raise agora.TaskError(f"There is no time zone {name!r}.", code="unknown_zone")
    return ZoneInfo(name)


@receiver
def convert_time(when: AwareDatetime, zone: str) -> datetime:
    """Give the same instant on another zone's clock.

    Args:
        when: The instant, with its UTC offset.
        zone: An IANA name, such as Europe/Oslo.
    """
    return when.astimezone(find_zone(zone))


@receiver
def day_length(day: date, zone: str) -> timedelta:
    """Say how long a calendar day lasts in a zone, which daylight saving can change."""
    midnight = datetime.combine(day, time(), find_zone(zone))
    return (midnight + timedelta(days=1)).astimezone(UTC) - midnight.astimezone(UTC)


@receiver
def shared_hours(day: date, zones: list[str], opens: int = 9, closes: int = 17) -> Window | None:
    """Find when offices in all the zones are open on a day, in UTC."""

    def instants(hour: int) -> list[datetime]:
        return [datetime.combine(day, time(hour), find_zone(z)).astimezone(UTC) for z in zones]

    start, end = max(instants(opens)), min(instants(closes))
    return Window(start=start, end=end) if start < end else None
