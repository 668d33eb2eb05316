"""The root of the exception tree, which `plserve.errors` extends.

PlserveError
├── UnusableInput
│   ├── CannotSplit
│   └── NothingToLearn
└── Cancelled
"""

from collections.abc import Sequence
from typing import Self


class PlserveError(Exception):
    """A fault with a stable `code`, a `detail` for people, and the `field` at fault if any."""

    code = "error"

    def __init__(self, detail: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.field = field

    def copy(self, detail: str | None = None) -> Self:
        """The same fault without its traceback, which would keep a request's data in memory."""
        return type(self)(detail or self.detail, code=self.code, field=self.field)


class UnusableInput(PlserveError):
    """Well-formed data or options from which no sound result can come."""

    code = "invalid_data"


class CannotSplit(UnusableInput):
    """The rows are too few, or too unevenly spread, for the folds asked for."""

    code = "cannot_validate"


class NothingToLearn(UnusableInput):
    """The features or the targets do not vary, or not together."""

    code = "nothing_to_learn"


class Cancelled(PlserveError):
    """The caller no longer wants the result."""

    code = "cancelled"


def quoted(value: object, width: int = 60) -> str:
    """Show one name or value in a message, cut short so that no message grows with its input."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def listed(values: Sequence[object], most: int = 10) -> str:
    """Show the first few names or values in a message, and count the rest."""
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most} more"


def counted(count: int, noun: str) -> str:
    """Show a count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
