"""The ends of a period as users type them, turned into the timestamps that replies give."""

import re
from datetime import UTC, date, datetime, time
from functools import partial
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

# A plus sign that is typed into a URL arrives as a space.
_SPACE_FOR_PLUS = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)")


def as_timestamp(moment: datetime) -> str:
    """A moment in UTC, such as 2027-03-31T14:30:00.000Z. These texts sort by time."""
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _timestamp(time_of_day: time, text: str) -> str:
    """A date stands for its `time_of_day`, and a time without a zone is in UTC."""
    text = _SPACE_FOR_PLUS.sub(r"\1+", text.strip())
    try:
        if len(text) <= len("2027-03-31"):
            moment = datetime.combine(date.fromisoformat(text), time_of_day)
        else:
            moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("should look like 2027-03-31 or 2027-03-31T14:30:00Z") from None
    return as_timestamp(moment)


Since: TypeAlias = Annotated[str, AfterValidator(partial(_timestamp, time.min))]
Until: TypeAlias = Annotated[str, AfterValidator(partial(_timestamp, time.max))]
