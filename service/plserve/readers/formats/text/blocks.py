"""Make one sheet of blocks of rows that were read apart."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import EMPTY, Kinds, Sheet, grid_of, take
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.threads import CELLS_WORTH_A_THREAD, side_by_side


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Rows as `Sheet` describes them. Where they differ in width, their cells are in one run."""

    values: Floats
    kinds: Kinds
    widths: Integers
    lookup: Callable[[Integers, Integers], pl.Series]


def stacked(blocks: Sequence[RowBlock], limits: ReadLimits) -> Sheet:
    widths = np.concatenate([block.widths for block in blocks])
    width = int(widths.max())
    if widths.min() < width:
        limits.claim_cells(len(widths) * width, "The table", bytes_each=0)
    blocks = [_widened(block, width, limits) for block in blocks]
    if len(blocks) == 1:
        [only] = blocks
        return Sheet(kinds=only.kinds, grid=grid_of(only.values), lookup=only.lookup, widths=widths)
    # NumPy is quick only along the axis that is stored unbroken, so that is the longer one.
    kinds = np.empty((len(widths), width), np.uint8, order="F" if len(widths) > width else "C")
    np.concatenate([block.kinds for block in blocks], out=kinds)
    stack = _Stack(blocks)
    return Sheet(kinds=kinds, grid=stack.grid, lookup=stack.lookup, widths=widths)


def _widened(block: RowBlock, width: int, limits: ReadLimits) -> RowBlock:
    if block.values.shape[1:] == (width,):
        return block
    limits.reserve(12 * len(block.widths) * width)
    present = np.arange(width) < block.widths[:, None]

    def filled(cells: NDArray[Any], gap: float) -> NDArray[Any]:
        rectangle = np.full(present.shape, gap, cells.dtype)
        rectangle[present] = cells.ravel()
        return rectangle

    return replace(block, values=filled(block.values, np.nan), kinds=filled(block.kinds, EMPTY))


class _Stack:
    """Passes each request on to the blocks that hold its rows."""

    def __init__(self, blocks: Sequence[RowBlock]) -> None:
        self._blocks = blocks
        self._tops = np.cumsum([0, *(len(block.widths) for block in blocks)])

    def grid(self, rows: Integers, columns: Integers) -> Floats:
        if (order := _order(rows)) is not None:
            return self.grid(rows[order], columns)[np.argsort(order)]
        matrix = np.empty((len(rows), len(columns)))

        def fill(share: tuple[RowBlock, Integers, slice]) -> None:
            block, own, part = share
            matrix[part] = take(block.values, own, columns)

        shares = list(self._shares(rows))
        if matrix.size > CELLS_WORTH_A_THREAD:
            side_by_side(fill, shares)
        else:
            list(map(fill, shares))
        return matrix

    def lookup(self, rows: Integers, columns: Integers) -> pl.Series:
        if (order := _order(rows)) is not None:
            return self.lookup(rows[order], columns[order]).gather(np.argsort(order))
        found = [block.lookup(own, columns[part]) for block, own, part in self._shares(rows)]
        return pl.concat(found) if found else pl.Series(dtype=pl.String)

    def _shares(self, rows: Integers) -> Iterator[tuple[RowBlock, Integers, slice]]:
        """Each block's rows as it counts them, and where they stand among the ordered `rows`."""
        cuts = np.searchsorted(rows, self._tops).tolist()
        for block, top, start, end in zip(self._blocks, self._tops, cuts, cuts[1:], strict=False):
            if start < end:
                yield block, rows[start:end] - top, slice(start, end)


def _order(rows: Integers) -> Integers | None:
    """What sorts the rows; None if they are in order."""
    return np.argsort(rows, kind="stable") if (rows[1:] < rows[:-1]).any() else None
