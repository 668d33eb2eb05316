"""Tell whether a table has its samples in columns, and which of its columns are samples then."""

import re
from collections.abc import Sequence

import numpy as np

from plserve.readers.tables.header import count_found, shape_of
from plserve.readers.tables.measurements import is_export, named_like_ids, starts_with_axis
from plserve.readers.tables.sample_ids import count_ids
from plserve.readers.tables.sheet import COMMA, TEXT
from plserve.readers.tables.table import Table
from plserve_models.data.axis import Axis
from plserve_models.numerics.arrays import Booleans

_LABEL_ROWS = 20
_ID_COLUMNS = 5
_CLASS_CODES = range(-1, 10)
_FEATURES = re.compile(
    r"(?i)(?:gene|transcript|feature|metabolite|probe[\W_]*set)s?[\W_]*(?:id|name|symbol)?"
    r"|id_ref|data_?matrix"
)
_LABELS = re.compile(
    r"(?i)(?:sample[\W_]*)?(?:class|label|group|condition|treatment|phenotype|diagnosis)(?:e?s)?"
)
_XCMS_PEAK = re.compile(r"M\d+(?:\.\d+)?T\d+(?:\.\d+)?(?:_\d+)?")
_UNITS = re.compile(r"(?i)|\W.*|units?\W*|einheit(?:en)?|unités?")
_ABOUT_FEATURES = re.compile(
    r"(?i)chr(?:om(?:osome)?)?|start|end|stop|strand|(?:(?:gene|effective)[\W_]*)?length"
    r"|entrez[\W_]*(?:gene)?[\W_]*(?:id)?|gene[\W_]*id"
    r"|(?:row |average )?(?:m/?z|mass|rt|retention[\W_]*(?:time|index))(?:med|min|max| ?[(\[].*)?"
    r"|npeaks|pcgroup|row (?:ion mobility.*|ccs|number of .*)|correlation group id|partners"
    r"|annotation network number|best ion|auto ms2 verify|identified by n=|neutral m mass"
)


def lies_in_columns(table: Table, columns: Sequence[str], samples: Sequence[str]) -> bool:
    """Whether the samples are in columns. Expected names decide, or else the table's content."""
    across = count_found(columns, table.names)
    if not table.rows.size or (across and across >= min(len(columns), 20)):
        return False
    down = table.text(0) if columns or samples else []
    if count_found(columns, down) > across:
        return True
    if across:
        return False
    if is_export(table):
        return True  # Before the test of IDs, as peak numbers can look like a sheet's run order.
    in_header, in_first = count_found(samples, table.names[1:]), count_found(samples, down)
    if in_header or in_first:
        return in_header > in_first
    if starts_with_axis(table) or _starts_with_features(table):
        return True
    return _has_ids_in_header(table, samples) or _has_other_axis(table, columns, down)


def _has_ids_in_header(table: Table, samples: Sequence[str]) -> bool:
    """Whether the header, and no column, holds the sample sheet's IDs in a changed form."""
    if not samples:
        return False
    places = {0, *named_like_ids(table), *np.flatnonzero(table.is_text)[:_ID_COLUMNS].tolist()}
    in_column = (count_ids(table.text(at), samples) for at in places)
    return not any(in_column) and count_ids(table.names[1:], samples) > 1


def _has_other_axis(table: Table, features: Sequence[str], down: Sequence[str]) -> bool:
    """Whether the model expects spectra, and only the first column holds a spectral axis."""
    return (
        len(features) > 1
        and not Axis(table.names).measured
        and Axis(features).measured
        and Axis(down).may_be_light
    )


def describes_features(table: Table, samples: Sequence[str]) -> Booleans:
    """The columns that are not samples: gene symbols, positions, masses and the like."""
    labels = (table.kinds[:_LABEL_ROWS][_label_rows(table)] == TEXT).sum(axis=0)
    described: Booleans = table.is_text & (table.text_counts - labels > table.number_counts)
    for at in map(int, np.flatnonzero(labels == 0)):
        name = table.names[at]
        described[at] |= bool(_ABOUT_FEATURES.fullmatch(name[:60])) and name not in samples
    return described


def _starts_with_features(table: Table) -> bool:
    """Whether the first column names features: by its header, its names, or a row of labels."""
    if not table.is_text[0] or min(table.kinds.shape) < 2:
        return False
    if _FEATURES.fullmatch(table.names[0][:60]):
        return True
    if min(table.kinds.shape) < 3:
        return False
    first, *others = table.sheet.text(table.rows[:_LABEL_ROWS], int(table.columns[0]))
    if all(_XCMS_PEAK.fullmatch(name[:60]) for name in (first, *others)):
        return True
    if _UNITS.fullmatch(first[:60]) or shape_of(first) in map(shape_of, others):
        return False
    if _LABELS.fullmatch(first[:60]):
        return True
    if not _label_rows(table)[0]:
        return _starts_with_codes(table)
    # One word throughout, such as n.d., is a sample that failed.
    worded = table.columns[(table.kinds[0] == TEXT) & (table.number_counts > 0)]
    return table.sheet.text(int(table.rows[0]), worded).n_unique() > 1


def _starts_with_codes(table: Table) -> bool:
    """Whether the first row holds a few class numbers, above rows of varied measurements."""
    columns = np.flatnonzero(~table.is_text)
    first = table.head(1, columns)[0]
    codes, counts = np.unique(first[~np.isnan(first)], return_counts=True)
    if len(codes) < 2 or counts.min() < 3 or not np.isin(codes, _CLASS_CODES).all():
        return False
    return all(2 * len(np.unique(row)) > len(row) for row in table.head(_LABEL_ROWS, columns)[1:])


def _label_rows(table: Table) -> Booleans:
    """Which of the first rows hold labels: no numbers, and words in most numeric columns."""
    numeric = table.number_counts > 0
    numeric[0] = False
    kinds = table.kinds[:_LABEL_ROWS, numeric]
    return np.asarray(
        (2 * (kinds == TEXT).sum(axis=1) > numeric.sum()) & (kinds > COMMA).all(axis=1)
    )
