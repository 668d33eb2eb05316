"""How a command ends."""

from enum import IntEnum


class Exit(IntEnum):
    """The exit codes, which docs/cli.md explains."""

    OK = 0
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    CHECK_FAILED = 4
    INTERRUPTED = 130


class UsageError(Exception):
    """The command line asks for something that cannot be done."""
