"""A spectrum as columns of text: the axis and one signal or a few, below any header lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plserve.readers.limits import ReadLimits
from plserve.readers.scans.number_rows import plain_text, read_rows, row_form
from plserve.readers.scans.scan import (
    RAW,
    Scan,
    claim_points,
    damaged,
    signal_named,
    unit_of,
)
from plserve.readers.tables.id_names import may_name_an_id
from plserve_models.data.dataset import numbered
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Floats

_FEWEST_POINTS = 10
_BYTES_PER_WORD = 100
_LONGEST_HEADER = 2**16
_AXIS = re.compile(r"(?i)wave|lambda|shift")
_ANY_SIGNAL = re.compile(r"(?i)\W*(?:y|values?|data|signal|intensity|counts?)?(?:\W*|\W+\D*)")
# Signals that no sample is named after, unlike A, T or Ab 12. A unit may follow.
_NO_SAMPLE = re.compile(
    r"(?i)(?:abs(?:orbance)?|transmittance|reflectance|% ?[rt]|[rt] ?%|log ?\(?1/[rt]\)?"
    r"|(?:raman )?intensity|counts)(?: ?[(\[/].*)?"
)


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What tells a spectrum from a narrow table of numbers."""

    columns: Sequence[str] = ()
    """Names that would make it a table, such as the target's."""
    signal: str | None = None
    """A name that would make it a spectrum: the one asked for, or the model's."""
    among_many: bool = False
    """Whether the file came with others, as spectra do."""
    for_spectra: bool = False
    """Whether it is for a model with more features than so narrow a table has."""
    decimal: str | None = None

    @property
    def expects_spectra(self) -> bool:
        return self.among_many or self.for_spectra


def read_text_spectrum(content: bytes, hints: Hints, limits: ReadLimits) -> list[Scan]:
    """A scan for each signal, or none if the UTF-8 text is no spectrum."""
    if not (form := row_form(content)):
        return []
    row, width, text = form.row, form.width, plain_text(content + b"\n")
    if not (start := re.compile(f"(?m)^(?:{row}\n++){{3}}").search(text, 0, _LONGEST_HEADER)):
        return []
    header = text[: start.start()].replace('"', "").strip().splitlines()
    names = _column_names(header, form.between, width)
    axis, *others = _axis_first(names) or range(width)
    if names:
        signals = _named_signals([names[at] for at in (axis, *others)], hints)
        chosen = [others[at - 1] for at in signals]
    else:
        names = ["", *numbered(width)[1:]]
        chosen = _unnamed_signals(width, hints) if width == 2 or not header else []
    if not chosen:
        return []
    rows = re.compile(f"(?:{row}\n++)++").match(text, start.start()) or start
    limits.claim_cells(count := rows[0].count("\n") * width, "The file", bytes_each=0)
    limits.reserve_scratch(_BYTES_PER_WORD * count)
    columns = read_rows(rows, form, names, hints.decimal, limits).T
    n_points = columns.shape[1]
    if not _is_ordered(columns[axis]):
        if n_points >= _FEWEST_POINTS and not names[axis] and hints.expects_spectra:
            _refuse_late_axis(columns)
        return []
    if re.compile(f"(?m)^{row}$").search(text, rows.end()):
        line = text.count("\n", 0, rows.end()) + 1
        raise damaged("text", f"line {line} does not hold {width} numbers, as the others do")
    if n_points < _FEWEST_POINTS:
        return []
    claim_points("text", width - 1, n_points, limits)
    usual = signal_named(_stated("y", header)) or signal_named(names[axis])
    alone = len(chosen) == 1
    return [
        Scan(
            axis=columns[axis],
            values=columns[at, None],
            unit=unit_of(names[axis]) or unit_of(_stated("x", header)),
            signal=signal_named(names[at]) or (usual if alone else ""),
            label=names[at] if not alone or _holds([names[at]], [hints.signal]) else "",
        )
        for at in chosen
    ]


def _axis_first(names: Sequence[str]) -> list[int]:
    """The axis's column, and then those that may hold signals.

    A signal may stand before the axis, and a spectrometer may number its pixels there.
    """
    places = list(range(len(names)))
    if len(names) > 2 and names[0].lower().startswith("pixel") and _is_axis(names[1]):
        return places[1:]
    if names and _quantity_in(names[0]):
        axis = next((at for at in places if _is_axis(names[at])), 0)
        places.insert(0, places.pop(axis))
    return places


def _is_ordered(column: Floats) -> bool:
    steps = np.diff(column)
    return bool((steps > 0).all() or (steps < 0).all())


def _refuse_late_axis(columns: Floats) -> None:
    """Without names, an axis in a later column looks like a list of peaks sorted by height."""
    if any(map(_is_ordered, columns[1:])):
        raise UnusableInput(
            "The first column neither rises nor falls throughout, as a spectrum's axis does. Put "
            "the axis first and sort by it, or name the columns, as in Absorbance,Wavelength.",
            field="file",
        )


def _column_names(header: Sequence[str], separator: str, width: int) -> list[str]:
    """The last header line, if it has a name for each column. It may be a row of units."""
    above, last = (_split(line, separator, width) for line in ["", "", *header[-2:]][-2:])
    if last and any(map(signal_named, above[1:])) and _AXIS.search(above[0]):
        return [f"{above[0]} {last[0]}", *above[1:]]
    return last


def _split(line: str, separator: str, width: int) -> list[str]:
    for between in (separator, r"\t+", r"[,;]", r"\s{2,}", r"\s+(?![(\[])"):
        if len(names := re.split(between, line[:1000].strip(" #\t;,"))) == width:
            return [name.strip() for name in names]
    return []


def _named_signals(names: Sequence[str], hints: Hints) -> list[int]:
    """The columns that hold signals, beside the axis in column 0. None do in a table.

    Any others hold such things as errors or the dark current, and are left out.
    """
    if _holds(names, hints.columns):
        return []
    others = dict(enumerate(names[1:], 1))
    signals = {at: signal for at, name in others.items() if (signal := _quantity_in(name))}
    finished = {at: signal for at, signal in signals.items() if signal not in RAW}
    repeats = len(set(finished.values())) < len(finished)  # as do the samples Abs 1 and Abs 2
    if asked := [at for at in others if _holds([names[at]], [hints.signal])]:
        return asked if repeats else sorted({*asked, *signals})
    if len(names) > 2:
        is_xy = hints.expects_spectra and [name.lower() for name in names[:2]] == ["x", "y"]
        most = 2 * sum(map(bool, map(signal_named, names[1:]))) > len(others)
        certain = most or any(_NO_SAMPLE.fullmatch(name) for name in names[1:])
        is_spectrum = is_xy or (_is_axis(names[0]) and certain)
        return list(signals) if is_spectrum and finished and not repeats else []
    if _is_axis(names[0]):  # In a lone file, any other name is the sample's ID.
        return [1] if hints.among_many or signals else []
    is_id = names[0].lower() != "x" and may_name_an_id(names[0])
    return [1] if hints.expects_spectra and not is_id else []


def _unnamed_signals(width: int, hints: Hints) -> list[int]:
    """The same for columns that are known only by their numbers, of which `signal` may give one."""
    names = numbered(width)
    if _holds(names, hints.columns):
        return []
    may_be_table = width > 2 and not (hints.among_many or _holds(names[1:], [hints.signal]))
    return [] if may_be_table else list(range(1, width))


def _holds(names: Sequence[str], wanted: Sequence[str | None]) -> bool:
    return any(at is not None for at in positions(list(filter(None, wanted)), names))


def _is_axis(name: str) -> bool:
    return bool(unit_of(name) or _AXIS.search(name))


def _quantity_in(name: str) -> str:
    """The signal that a column's name means, which may be just "counts"; empty for a sample's."""
    return signal_named(name) or ("counts" if _ANY_SIGNAL.fullmatch(name[:60]) else "")


def _stated(axis: str, header: Sequence[str]) -> str:
    """What a header line such as `XUNITS,1/CM` says of an axis."""
    pattern = re.compile(rf"(?i)\W*{axis}\W?(?:axis\W?)?(?:units?|label|axis)\b[\s:=,;]*(.*)")
    return next((found[1] for line in header if (found := pattern.match(line[:200]))), "")
