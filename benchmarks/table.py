"""Outcomes as the rows of a Markdown table."""

import math
from collections.abc import Iterable

from benchmarks.race import Outcome, Race

_COLUMNS = [
    *("Work", "plserve", "Fastest peer", "Its time", "Ratio", "Target", "Result"),
    *("Difference", "Peak memory", "Of BLAS limit", "Notes"),
]

LEGEND = """\
Times are medians of warm calls, taken in turns. The ratio is the peer's time over ours. The
difference is the largest between the two results, as a share of the largest value. Peak memory is
what a library call adds, or the server's whole resident size. The BLAS limit is the time that the
method's operations would take at the rate above."""


def heading() -> str:
    return f"{_line(_COLUMNS)}\n|{'---|' * len(_COLUMNS)}"


def row(name: str, outcome: Outcome, multiply_rate: float) -> str:
    race = outcome.race
    peer, seconds = next(iter(outcome.peers.items()), ("", None))
    cells = [
        name,
        _time(outcome.ours),
        peer,
        seconds and _time(seconds),
        outcome.ratio and f"{_rounded(outcome.ratio)}x",
        ", ".join(_targets(race)),
        outcome.targets_met and ("met" if all(outcome.targets_met) else "**missed**"),
        _difference(outcome),
        outcome.memory and _size(outcome.memory),
        race.operations and f"{race.operations / outcome.ours / multiply_rate:.0%}",
        "; ".join(_notes(outcome)),
    ]
    return _line(cell or "" for cell in cells)


def row_without_outcome(name: str, result: str, reason: str) -> str:
    cells = {"Work": name, "Result": result, "Notes": reason}
    return _line(cells.get(column, "") for column in _COLUMNS)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _targets(race: Race) -> Iterable[str]:
    if race.peers and race.target:
        yield f"{round(race.target, 2):g}x"
    if race.most_seconds:
        yield f"{race.most_seconds:g} s"
    if race.most_memory:
        yield f"{_size(race.most_memory)} of memory"
    if race.most_output:
        yield f"{_size(race.most_output)} of output"


def _difference(outcome: Outcome) -> str:
    if outcome.difference is None:
        return ""
    difference = f"{outcome.difference:.0e}" if outcome.difference else "0"
    return difference if outcome.agrees else f"**{difference}: disagree**"


def _notes(outcome: Outcome) -> Iterable[str]:
    if outcome.race.note:
        yield outcome.race.note
    if outcome.output:
        yield f"{_size(outcome.output)} of output"
    libraries: dict[str, float] = {}
    for setting, seconds in outcome.peers.items():
        libraries.setdefault(setting.partition(",")[0], seconds)
    yield from (f"{name} {_time(seconds)}" for name, seconds in list(libraries.items())[1:])


def _time(seconds: float) -> str:
    return f"{_rounded(seconds)} s" if seconds >= 1 else f"{_rounded(seconds * 1000)} ms"


def _size(size: int) -> str:
    return f"{size / 1e6:,.{int(size < 1e7)}f} MB"


def _rounded(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"
