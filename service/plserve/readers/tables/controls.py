"""Find the labels that a sample sheet gives only to its blanks and QC samples."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from plserve.readers.tables.annotations import Column
from plserve.readers.tables.sheet import MISSING, TEXT
from plserve_models.data.targets import control_labels


def stray_control_labels(target: Column, named: Collection[object]) -> list[str]:
    """Labels that only controls have, and that would be a class of one or a word among numbers.

    A control is known by its ID or its type. Labels such as `QC`, and those `named` in the
    request, are not returned, because training handles them.
    """
    table, words = target.table, target.words()
    types = [at for at, name in enumerate(table.names) if "type" in name.lower()]
    is_control = np.zeros(len(words), dtype=bool)
    for cells in map(table.text, {0, *types}):
        controls = set(control_labels(cells, None, ()))
        is_control |= [cell in controls for cell in cells]
    worded = is_control & (table.kinds[:, target.place] == TEXT)
    everywhere = Counter(words)
    in_controls = Counter(word for word, own in zip(words, worded, strict=True) if word and own)
    among_numbers = not table.is_text[target.place]
    stray = [
        word
        for word, count in in_controls.items()
        if count == everywhere[word] and (count == 1 or among_numbers)
    ]
    return [word for word in stray if word not in named and not control_labels([word], None, ())]


def without_labels(target: Column, labels: Sequence[str]) -> Column:
    """The same column, with gaps in place of these words."""
    table, kinds = target.table, target.table.sheet.kinds.copy()
    unwanted = set(labels)
    rows = table.rows[[word in unwanted for word in target.words()]]
    kinds[rows, table.columns[target.place]] = MISSING
    return Column(replace(table, sheet=replace(table.sheet, kinds=kinds)), target.place)
