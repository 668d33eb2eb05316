"""Find the IDs of a sample sheet among the names that a pipeline gave the samples."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from plserve.readers.tables.header import shape_of
from plserve_models.data.names import caseless, positions
from plserve_models.data.renaming import SPELLINGS, find_renamed

_EXTENSION = r"(?i:\.(?:[bs]am|cram|f(?:ast)?q|cel|mz(?:x?ml|data)|cdf|raw|wiff|abf|d)(?:\.gz)?)"
_DATA_FILE = re.compile(rf"{_EXTENSION}$")
_HOLDS_DATA_FILE = re.compile(rf"{_EXTENSION}\b")
# STAR puts "Aligned" straight after the sample's name.
_WORD = re.compile(r"[^\W_]+?(?=Aligned|[\W_]|$)")
_LONGEST_NAME = 300
_MOST_WORDS = 24
_MOST_IDS_IN_NAME = 8


def names_a_data_file(name: str) -> bool:
    """Whether a name is that of a run's raw data, such as `bam/s1.bam` or `s1.mzML`."""
    return bool(_DATA_FILE.search(name))


def find_ids(names: Sequence[str], ids: Sequence[str]) -> list[int | None]:
    """Where each of a table's distinct sample names stands among a sheet's distinct IDs."""
    rules = (partial(positions, key=_plain_id), *SPELLINGS, partial(positions, key=_file_stem))
    found = find_renamed(names, ids, rules)
    return found if any(at is not None for at in found) else _inside_paths(names, ids)


def count_ids(names: Sequence[str], ids: Sequence[str]) -> int:
    """How many of the IDs are among the names, or else inside the names of one of `blocks`."""
    names, ids = list(dict.fromkeys(names)), list(dict.fromkeys(ids))
    found = sum(at is not None for at in find_ids(names, ids))
    return found or max(map(len, blocks(names, ids).values()), default=0)


def blocks(names: Sequence[str], ids: Sequence[str]) -> dict[str, list[int]]:
    """Group the names by the text around an ID, such as `Area *`, and keep the largest groups."""
    found: dict[str, list[int]] = defaultdict(list)
    for column, _, before, after in _occurrences(names, ids):
        found[f"{before}*{after}"].append(column)
    most = max(2, *map(len, found.values()), 0)
    # `Area S*` and `Area *` may fit the same columns, where a sheet also numbers its samples.
    longest_first = sorted(found, key=len, reverse=True)
    shortest = {tuple(found[each]): each for each in longest_first if len(found[each]) == most}
    return {pattern: list(columns) for columns, pattern in sorted(shortest.items())}


def _plain_id(name: str) -> str:
    """An ID without its case, spacing or Unicode form. 007 is 7 and 7.0, but 2.10 is not 2.1."""
    whole = re.fullmatch(r"([0-9]+)(?:\.0)?", name)
    return whole[1].lstrip("0") if whole else caseless(" ".join(name.split()))


def _file_stem(name: str) -> str:
    match = _DATA_FILE.search(name)
    return (_last_part(name[: match.start()]) if match else name).casefold()


def _inside_paths(names: Sequence[str], ids: Sequence[str]) -> list[int | None]:
    """Find IDs that have the same place in every path, as s1 in `star/s1/Aligned.out.bam`."""
    paths = [name if _HOLDS_DATA_FILE.search(name) else "" for name in names]
    forms: dict[tuple[str, str], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for column, row, before, after in _occurrences(paths, ids):
        form = shape_of(_last_part(before)), shape_of(after.replace(ids[row], "*"))
        forms[form][row].append(column)
    readings = [
        {columns[0]: row for row, columns in places.items() if len(columns) == 1}
        for places in forms.values()
    ]
    best = max(readings, key=len, default={})
    rivals = [other for other in readings if len(other) == len(best) and other != best]
    return [None if rivals else best.get(column) for column in range(len(names))]


def _last_part(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _occurrences(names: Sequence[str], ids: Sequence[str]) -> Iterator[tuple[int, int, str, str]]:
    """For each ID that is whole words of a name: (name's index, ID's index, text before, after)."""
    rows = {name: row for row, name in enumerate(ids)}
    for column, name in enumerate(names):
        words = list(_WORD.finditer(name, max(len(name) - _LONGEST_NAME, 0)))[-_MOST_WORDS:]
        spans = ((one.start(), last.end()) for at, one in enumerate(words) for last in words[at:])
        found = [(start, end) for start, end in spans if name[start:end] in rows]
        for start, end in found[-_MOST_IDS_IN_NAME:]:
            yield column, rows[name[start:end]], name[:start], name[end:]
