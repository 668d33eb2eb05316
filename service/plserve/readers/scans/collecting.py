"""Make one table of many scans: one unit, one kind of signal and one axis."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from plserve.readers.limits import ReadLimits
from plserve.readers.scans.scan import MASSES, Scan
from plserve.readers.tables.sheet import EXACT, MISSING, TEXT, Sheet, bare, grid_of
from plserve_models.data.axis import Axis
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.data.resampling import resample, span, uncovered
from plserve_models.errors import UnusableInput, counted, listed, quoted
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.results import Notice

ID_COLUMN = "sample_id"
_DECIMALS = 6
_BYTES_PER_CELL = 26
_BYTES_PER_NAME = 500


class FileScan(NamedTuple):
    """A scan, and the file that it came from."""

    place: int
    path: str
    sample_id: str
    scan: Scan


@dataclass(kw_only=True, eq=False)
class Collection:
    """Scans as a table of IDs and positions, which is then read like any other."""

    sheet: Sheet
    names: list[str]
    declared: DeclaredAxis | None
    places: list[int]
    """For each row, its file's place in the request."""
    warnings: list[Notice] = field(default_factory=list)


def collect(
    found: Sequence[FileScan], wanted: Sequence[str] | None, limits: ReadLimits
) -> tuple[Collection | None, dict[int, UnusableInput]]:
    """The table, and by its place each file that does not cover the table's axis.

    Scans with different axes are resampled to the `wanted` features, or to the commonest axis.
    """
    declared, warnings = agreed([(each.path, each.scan.declared) for each in found])
    axes: dict[bytes, list[FileScan]] = defaultdict(list)
    for each in found:
        axes[each.scan.axis.round(_DECIMALS).tobytes()].append(each)
    axis = max(axes.values(), key=len)[0].scan.axis.round(_DECIMALS)
    limits.reserve(_BYTES_PER_NAME * len(axis))
    names = [f"{position + 0:.15g}" for position in axis.tolist()]
    # Peaks at a list of masses have nothing between them to interpolate.
    continuous = declared.unit != MASSES and bool(declared.unit or Axis(names).measured)
    onto = Axis(wanted) if wanted and continuous and len(axes) > 1 else None
    if onto and onto.numeric and not np.isnan(onto.positions).any():
        axis, names = onto.positions, list(onto.names)

    count = sum(len(each.scan.values) for each in found)
    limits.claim_cells(count * len(axis), "The table of all scans", _BYTES_PER_CELL)
    limits.reserve(_BYTES_PER_NAME * count)
    rows: dict[FileScan, Floats] = {}
    misfits: dict[int, UnusableInput] = {}
    moved: list[str] = []
    for group in axes.values():
        own = group[0].scan.axis.round(_DECIMALS)
        if np.array_equal(own, axis):
            rows |= {each: each.scan.values for each in group}
        elif continuous and not uncovered(own, axis).any():
            values = resample(np.concatenate([each.scan.values for each in group]), own, axis)
            ends = np.cumsum([len(each.scan.values) for each in group])
            rows |= zip(group, np.split(values, ends[:-1]), strict=True)
            moved += [each.path for each in group]
        else:
            unit = group[0].scan.unit
            detail = f"The spectrum has {span(own, unit)}, but must have {span(axis, unit)}."
            misfit = UnusableInput(detail, code="axis_mismatch", field="file")
            misfits |= {each.place: misfit for each in group}
    if not (kept := [each for each in found if each.place not in misfits]):
        return None, misfits
    if moved:
        message = f"Resampled {counted(len(moved), 'file')} to {span(axis, declared.unit)}"
        warnings.append(Notice("resampled", f"{message}: {listed(moved)}."))
    places = [each.place for each in kept for _ in each.scan.values]
    collection = Collection(
        sheet=_sheet(_ids(kept, places), names, [rows[each] for each in kept]),
        names=names,
        declared=declared if continuous else None,
        places=places,
        warnings=[*warnings, *_on_names(kept), *_on_percentages(kept, declared.signal)],
    )
    return collection, misfits


def agreed(files: Sequence[tuple[str, DeclaredAxis]]) -> tuple[DeclaredAxis, list[Notice]]:
    """The one unit and signal of these files, with a warning where only some of them say."""
    examples = {declared: path for path, declared in reversed(files)}
    known: dict[str, str | None] = {}
    warnings = []
    for what, code in (("unit", "axis_mismatch"), ("signal", "signal_mismatch")):
        stated = {getattr(declared, what): path for declared, path in examples.items()}
        silent = stated.pop(None, None)
        words = [f"{word} in {quoted(path)}" for word, path in stated.items()]
        if len(stated) > 1:
            advice = "Choose one with `signal`, or export" if what == "signal" else "Export"
            raise UnusableInput(
                f"The files differ in their {what}: {words[1]}, but {words[0]}. {advice} them all "
                "alike.",
                code=code,
                field="file",
            )
        if stated and silent is not None:
            message = f"The {what} is {words[0]}, but {quoted(silent)} does not state its own."
            warnings.append(Notice(f"{what}_assumed", f"{message} Check that it is the same."))
        known[what] = next(iter(stated), None)
    return DeclaredAxis(**known), warnings


def _ids(found: Sequence[FileScan], places: Sequence[int]) -> list[str]:
    """The files' names. The spectra of a file with several are name#1, name#2 and so on."""
    names = {each.place: each.sample_id for each in found}
    return [
        f"{names[place]}#{number + 1}" if count > 1 else names[place]
        for place, count in Counter(places).items()
        for number in range(count)
    ]


def _on_names(found: Sequence[FileScan]) -> list[Notice]:
    """Warn where files have the very same name. Replicates differ at least in their extension."""
    files = {each.place: (each.sample_id, each.path.rpartition("/")[2]) for each in found}
    repeated = [sample for (sample, _), count in Counter(files.values()).items() if count > 1]
    if not repeated:
        return []
    message = (
        f"Files with the same name count as one sample: {listed(list(dict.fromkeys(repeated)))}. "
        "Rename them if they are not replicates."
    )
    return [Notice("repeated_file_names", message)]


def _on_percentages(found: Sequence[FileScan], signal: str | None) -> list[Notice]:
    if signal not in ("transmittance", "reflectance"):
        return []
    levels = {path: np.nanmean(np.abs(scan.values)) for _, path, _, scan in found}
    low, high = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
    if not (levels[low] < 1.5 and levels[high] > 5):
        return []
    message = (
        f"The {signal} seems to be in percent in {quoted(high)}, but a fraction in {quoted(low)}. "
        "Export them all alike."
    )
    return [Notice("mixed_scales", message)]


def _sheet(ids: list[str], names: list[str], rows: Sequence[Floats]) -> Sheet:
    values = np.full((len(ids) + 1, len(names) + 1), np.nan)
    np.concatenate(rows, out=values[1:, 1:])
    kinds = np.where(np.isnan(values), np.uint8(MISSING), np.uint8(EXACT))
    kinds[0] = kinds[:, 0] = TEXT
    header = [ID_COLUMN, *names]

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        cells = [
            header[column] if not row else str(values[row, column]) if column else ids[row - 1]
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        ]
        return bare(pl.Series(cells, dtype=pl.String))

    widths = np.full(len(values), len(header))
    return Sheet(kinds=kinds, grid=grid_of(values), lookup=lookup, widths=widths, is_frame=True)
