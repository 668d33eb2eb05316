"""Tell measurements from the other numbers of a table: IDs, dates, counters and reference values.

A model that learns from a run order or from another reference value validates well and fails in
use. Each rule here gives the columns that it leaves out; `RULES` puts them in order.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from plserve.readers.tables.columns import Tabular, containing
from plserve.readers.tables.id_names import (
    ID_WORDS,
    may_name_an_id,
    names_an_id,
    names_row_numbers,
    numbers_are_ids,
)
from plserve_models.numerics.arrays import Booleans, Floats, Integers

_FIRST_DAY_COUNT = 10_000
_LEADING_COLUMNS = 4
_SHORTEST_COUNTER = 12
_SMALLEST_FAMILY = 10
_FAMILY_SHARE = 0.8
_MOST_JUDGED = 200
_SMALLEST_PROFILE = 50

_DATE = re.compile(r"(?i)(?<![a-z])(?:date|datum|datetime)(?![a-z])")
_RUN_WORDS = "batch", "qc", "plate", "order", "run", "inj", "seq", "idx", "class", "label", "group"
_RUN_NAME = re.compile(
    r"(?i)(?:(?:.*[\W_]|run|lab|ms|is|analy[a-z]+)?(?:batch|qc)|plate|run|inj(?:ection)?|sequence"
    r"|idx|class|label|group|(?:(?:run|inj|acq|analy|meas|sample|seq)[a-z]*[\W_]*)?order)"
    r"[\W_]*(?:id|no|nr|num|number|code|index|flag|pass(?:ed)?|fail(?:ed)?|status|sample)?\.?"
    r"|batch[\W_]*\d+"
)
_SUBJECT_DETAIL = re.compile(r"(?i)(?:age|sex|gender|bmi)(?:\W*[(\[].*|[\W_]*y(?:ea)?rs?)?")
_AXIS_WORD = (
    r"wave[\W_]*(?:length|number)s?|raman[\W_]*shift|chemical[\W_]*shift|lambda|λ"
    r"|m/?z|ppm|nm|cm\^?-1|cm⁻¹|1/cm"
)
_AXIS_NAME = re.compile(rf"(?i)[\W_]*(?:{_AXIS_WORD})(?:[\W_].{{0,20}})?")
_AXIS_PREFIX = re.compile(rf"(?i)(?:x|wl|wn|{_AXIS_WORD})?[\W_]*")
# MZmine in its two forms, MS-DIAL, MaxQuant, GEO and featureCounts.
_EXPORT_NAME = re.compile(
    r"(?m)^(?:row m/z|datafile:.+:.+|alignment id|(?:majority )?protein ids|id_ref"
    r"|geneid\nchr\nstart)$"
)
_EXPORT_NAMES_WITHIN = 10_000
_WITHOUT_NUMBER = str.maketrans("", "", "0123456789.,+- '\u00a0\u202f")
_EXPONENT = re.compile(r"[-+]?[\d.,]+[eE][-+]?\d+")
# Six digits or more make an accession number, as in ENSG00000141510.
_NUMBERED = re.compile(
    r"(\D*?)(-?\d{1,5}(?:[.,]\d+)?)(?:[eE][-+]\d+|\W\d{3}(?:[.,]\d+)?)?(\D*|\D+-1\W?|\.\d+)"
)


def starts_with_counter(table: Tabular) -> bool:
    """Whether the first column numbers the samples."""
    name = table.names[0]
    return not name or (may_name_an_id(name) and _holds_ids(table, 0))


def named_like_ids(table: Tabular) -> list[int]:
    """Columns whose name says that they hold IDs, wherever they stand."""
    return [
        at
        for at in containing(table, *ID_WORDS)
        if not table.names[at][-1:].isdigit()
        and names_an_id(table.names[at])
        and _holds_ids(table, at)
    ]


def id_columns(table: Tabular) -> list[int]:
    """Columns of IDs, and the row numbers that pandas and R add each time they save a table."""
    made_up = [
        at
        for at, name in enumerate(table.names[:_LEADING_COLUMNS])
        if (names_row_numbers(name) and _holds_ids(table, at))
        or (
            re.fullmatch(r"X(?:\.\d)?", name)
            and (~table.is_text & ~table.is_empty)[at + 1 :].sum() > 1
            and np.array_equal(table.values(at), np.arange(1, table.n_samples + 1))
        )
    ]
    return [*[0] * starts_with_counter(table), *made_up, *named_like_ids(table)]


def date_columns(table: Tabular) -> list[int]:
    """Columns of dates that a spreadsheet left as day counts, or that read 20240201."""
    return [
        at
        for at in containing(table, "dat")
        if _DATE.search(table.names[at]) and not (table.values(at) < _FIRST_DAY_COUNT).any()
    ]


def starts_with_axis(table: Tabular) -> bool:
    """Whether the first column is a spectral axis, so that the other columns are samples."""
    name, others = table.names[0], table.names[1:]
    if not (others and _AXIS_NAME.fullmatch(name)):
        return False
    values = table.values(0)
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) < 2 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    # A ppm column may also be the concentration of standards whose spectra are rows.
    beside_spectra = _AXIS_PREFIX.fullmatch(re.split(r"\d", others[-1])[0]) and _is_family(others)
    return not ("ppm" in name.lower() and beside_spectra and not {"1", "X1"} & set(others))


def is_export(table: Tabular) -> bool:
    """Whether a column's name shows a pipeline's export, which has a row for each feature."""
    return bool(_EXPORT_NAME.search(table.name_lines[:_EXPORT_NAMES_WITHIN]))


def _holds_ids(table: Tabular, column: int) -> bool:
    name = table.names[column]
    sure = names_an_id(name) or table.is_whole(column)
    return sure and numbers_are_ids(name, table.values(column))


def _run_details(table: Tabular, candidates: Booleans) -> list[int]:
    """Whole numbers under a name such as `Batch`, `QC`, `Injection order` or `Class`."""
    return [
        at
        for at in containing(table, *_RUN_WORDS)
        if candidates[at] and _RUN_NAME.fullmatch(table.names[at][:60]) and table.is_whole(at)
    ]


def _subject_details(table: Tabular, candidates: Booleans) -> list[int]:
    """Age, sex and BMI in a table of many compounds. In a small table they stay features."""
    if candidates.sum() < _SMALLEST_PROFILE:
        return []
    named = containing(table, "age", "sex", "gender", "bmi")
    return [at for at in named if _SUBJECT_DETAIL.fullmatch(table.names[at][:60])]


def _counters(table: Tabular, candidates: Booleans) -> list[int]:
    """Columns of consecutive whole numbers, each once, in any order and under any name."""
    if table.n_samples < _SHORTEST_COUNTER:
        return []
    columns = np.flatnonzero(candidates)
    # The first rows rule out nearly every column, so that few are read to their end.
    for count in (1, _SHORTEST_COUNTER):
        columns = columns[_may_be_counters(table.head(count, columns), table.n_samples)]
        if not columns.size:
            return []
    values = table.head(table.n_samples, columns)
    filled = (~np.isnan(values)).sum(axis=0)
    columns = columns[_may_be_counters(values, filled) & (filled >= _SHORTEST_COUNTER)]
    # This many counters are really measurements that were turned into ranks.
    return [] if len(columns) >= _SMALLEST_FAMILY else list(columns.tolist())


def _may_be_counters(values: Floats, length: int | Integers) -> Booleans:
    """Which columns hold distinct whole numbers that span less than `length`."""
    spread = np.fmax.reduce(values) / 2 - np.fmin.reduce(values) / 2  # Halves cannot overflow.
    fits: Booleans = ~(spread >= length / 2) & ~(values > np.floor(values)).any(axis=0)
    ordered = np.sort(values.T[fits])
    fits[fits] = ~(ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
    return fits


def _outside_family(table: Tabular, candidates: Booleans) -> list[int]:
    """The few columns outside a family of features: a spectrum, or a series such as M1, M2..."""
    taken = candidates.tolist()
    stems = list(compress(table.name_lines.translate(_WITHOUT_NUMBER).split("\n"), taken))
    [(stem, _)] = Counter(stems[:: len(stems) // _MOST_JUDGED + 1]).most_common(1)
    count = stems.count(stem)
    if count == len(stems) or count < max(_SMALLEST_FAMILY, _FAMILY_SHARE * len(stems)):
        return []
    alike = np.array(stems, dtype=object) == stem
    members = list(compress(compress(table.names, taken), alike.tolist()))
    if not _is_family(members):
        return []
    others = np.flatnonzero(candidates)[~alike].tolist()
    if not stem:  # A spreadsheet may have spelt some of the axis as 1.1E+03.
        others = [at for at in others if not _EXPONENT.fullmatch(table.names[at][:60])]
    # A repeated name may have been given an ending, as in M7_dup1.
    renamed = {table.names[at].rpartition("_")[0] for at in others} - {""}
    renamed = renamed and renamed.intersection(members)
    return [at for at in others if table.names[at].rpartition("_")[0] not in renamed]


def _is_family(names: Sequence[str]) -> bool:
    """Whether the numbers in these names form an axis or a series. Gene IDs form neither."""
    judged = names[:_MOST_JUDGED]
    parts = [match for name in judged if (match := _NUMBERED.fullmatch(name[:80]))]
    if len(parts) < max(_SMALLEST_FAMILY, _FAMILY_SHARE * len(judged)):
        return False
    if _AXIS_PREFIX.fullmatch(parts[0][1]):
        return True
    parts += filter(None, (_NUMBERED.fullmatch(name[:80]) for name in names[_MOST_JUDGED:]))
    numbers: Floats = np.unique([abs(float(part[2].replace(",", "."))) for part in parts])
    if len(numbers) < _SMALLEST_FAMILY:
        return False
    steps = np.diff(numbers)
    even = np.isclose(steps, np.median(steps), rtol=0.1).mean() >= _FAMILY_SHARE
    # A series has gaps where features were filtered out.
    return bool(even or numbers[-1] <= 4 * len(numbers) or (numbers % 1).any())


@dataclass(frozen=True)
class Rule:
    """A reason to leave columns of numbers out, and the warning that says so."""

    find: Callable[[Tabular, Booleans], list[int]]
    code: str
    subject: str


RULES = (
    Rule(_run_details, "run_columns_ignored", "Columns of run orders, batches, flags or classes"),
    Rule(_counters, "counter_columns_ignored", "Columns that only count the samples"),
    Rule(
        _outside_family,
        "other_columns_ignored",
        "Columns outside the spectrum or the numbered series of features",
    ),
    Rule(_subject_details, "subject_columns_ignored", "Columns that describe the subjects"),
)
