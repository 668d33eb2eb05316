"""In a table with a row for each feature, tell the samples from the other columns."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from plserve.readers.tables.header import count_found
from plserve.readers.tables.labels import label_rows
from plserve.readers.tables.measurements import is_export
from plserve.readers.tables.orientation import describes_features
from plserve.readers.tables.sample_ids import blocks, find_ids, names_a_data_file
from plserve.readers.tables.table import Table
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import Booleans, Integers
from plserve_models.results import Notice

QUANTITIES = {
    "LFQ intensity *": "LFQ intensity",
    "Reporter intensity corrected *": "reporter intensity",
    "Intensity *": "intensity",
    "* Peak area": "peak area",
    "datafile:*:area": "peak area",
    "* Peak height": "peak height",
    "datafile:*:height": "peak height",
}
"""The patterns of an export's sample columns, best first, and the quantity that each holds."""

_STATISTIC = re.compile(
    r"(?i)(?:.*[\W_])?(?:mean|average|avg|median|st(?:andar)?d?[\W_]*dev(?:iation)?)(?:[\W_].*)?"
    r"|total|sum|r?sd|cv|basemean|log2?[\W_]*(?:fc|fold[\W_]*change)|[pq][\W_]*val(?:ue)?|padj|fdr"
)
_STATISTIC_LABEL = r"(?i)^(?:average|stdev)$"


class SampleColumns(NamedTuple):
    places: Integers
    ids: list[str]
    pattern: str | None
    warnings: list[Notice]


def find_sample_columns(
    table: Table, header: int, ids: Sequence[str], asked: str | None, trained: str | None
) -> SampleColumns:
    """The samples' columns. `ids` are a sample sheet's, and `trained` is the model's pattern."""
    names, known = table.names, set(ids)
    described = describes_features(table, ids) | _before_samples(table, header, known)
    described[0] = True
    pattern = asked or _pattern(table, ~described, ids, trained)
    found = _fitting(pattern or "*", names, np.flatnonzero(~described).tolist())
    if asked and not found:
        raise UnusableInput(
            f"No column of numbers fits {quoted(asked)}, which `sample_columns` asks for. The "
            f"table has {listed(_suggestions(table, ~described, ids), 20)}.",
            code="unknown_column",
            field="sample_columns",
        )
    summaries = _labelled_as_statistics(table, header)
    for at, name in found.items():
        if _STATISTIC.fullmatch(name[:80]) and known.isdisjoint((name, names[at])):
            summaries[at] = True
    statistics = [names[at] for at in found if summaries[at]]
    places = [at for at in found if not summaries[at]]
    # A sample sheet may also list the columns' whole names.
    whole = not known.isdisjoint(names[at] for at in places)
    warnings = []
    others = [name for at, name in enumerate(names) if at and at not in found]
    if others and pattern:
        message = (
            f"The samples are the columns that fit {quoted(pattern)}, which `sample_columns` "
            f"can change. The others were ignored: {listed(others, 5)}."
        )
        warnings.append(Notice("other_columns_ignored", message))
    elif others:
        message = f"Columns that only describe the features were ignored: {listed(others)}."
        warnings.append(Notice("text_columns_ignored", message))
    if statistics:
        message = f"Columns of averages or other statistics were ignored: {listed(statistics)}."
        warnings.append(Notice("summary_columns_ignored", message))
    chosen = [names[at] if whole else found[at] for at in places]
    return SampleColumns(np.array(places, dtype=np.intp), chosen, pattern, warnings)


def _fitting(pattern: str, names: Sequence[str], places: Iterable[int]) -> dict[int, str]:
    """The places whose names fit the pattern in any letter case, and what its `*` stands for."""
    if pattern == "*":
        return {at: names[at] for at in places}
    before, _, after = map(re.escape, pattern.partition("*"))
    fits = re.compile(f"(?is){before}(.+){after}").fullmatch
    return {at: match[1].strip() for at in places if (match := fits(names[at]))}


def _pattern(table: Table, free: Booleans, ids: Sequence[str], trained: str | None) -> str | None:
    """Choose a pattern: the model's, else an export's best, else one around the sheet's IDs."""
    places = np.flatnonzero(free).tolist()
    if trained and _fitting(trained, table.names, places):
        return trained
    fits = {each: _fitting(each, table.names, places) for each in QUANTITIES if is_export(table)}
    present = [pattern for pattern, found in fits.items() if found]
    if present and trained:
        measured = [name for each, name in QUANTITIES.items() if _fitting(each, [trained], [0])]
        if not (alike := [each for each in present if QUANTITIES[each] in measured]):
            raise UnusableInput(
                f"The model was trained on the columns {quoted(trained)}, but the table has only "
                f"{listed(present)}. Export the same quantity as in training.",
                code="signal_mismatch",
                field="sample_columns",
            )
        present = alike
    if present:
        in_full = (p for p in present if count_found(ids, [table.names[at] for at in fits[p]]))
        return next(in_full, present[0])
    return _pattern_around_ids([table.names[at] for at in places], ids)


def _pattern_around_ids(names: list[str], ids: Sequence[str]) -> str | None:
    if not ids or any(at is not None for at in find_ids(names, list(dict.fromkeys(ids)))):
        return None
    patterns = list(blocks(names, ids))
    if len(patterns) > 1 and not (patterns := [p for p in QUANTITIES if p in patterns][:1]):
        raise UnusableInput(
            f"Several columns bear each sample's ID: {listed(list(blocks(names, ids)), 20)}. Name "
            "those with the measurements in `sample_columns`.",
            code="missing_field",
            field="sample_columns",
        )
    return next(iter(patterns), None)


def _suggestions(table: Table, free: Booleans, ids: Sequence[str]) -> list[str]:
    """The patterns that would fit, or else the columns' names."""
    places = np.flatnonzero(free).tolist()
    names = [table.names[at] for at in places]
    usual = [pattern for pattern in QUANTITIES if _fitting(pattern, table.names, places)]
    return list(dict.fromkeys([*usual, *blocks(names, ids)])) or names or table.names


def _before_samples(table: Table, header: int, ids: set[str]) -> Booleans:
    """The columns that come before the first data file or, in an export, before the labels."""
    files = [at for at, name in enumerate(table.names) if at and names_a_data_file(name)]
    start = files[0] if len(files) > 1 and 2 * len(files) > len(table.names) - files[0] else 0
    before = np.arange(len(table.names)) < start
    if is_export(table):
        before |= table.columns <= max(label_rows(table.sheet, header).values(), default=-1)
        ends = (at + 1 for at, name in enumerate(table.names) if name.endswith(" spectrum"))
        before[: max(ends, default=0)] = True
    before[before] = [table.names[at] not in ids for at in np.flatnonzero(before).tolist()]
    return before


def _labelled_as_statistics(table: Table, header: int) -> Booleans:
    """The columns with `Average` or `Stdev` right above their name."""
    if not header or not is_export(table):
        return np.zeros(len(table.names), dtype=bool)
    above = table.sheet.text(header - 1, table.columns)
    return above.str.contains(_STATISTIC_LABEL).to_numpy(writable=True)
