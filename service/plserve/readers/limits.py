"""The sizes that a reader checks before it takes memory."""

from collections.abc import Callable
from dataclasses import dataclass, field

from plserve.errors import TooLarge
from plserve.settings import MAX_BODY_MB, MAX_CELLS, MEGABYTE

MAX_FILES = 10_000


def too_many_files() -> TooLarge:
    return TooLarge(
        f"The request has more than the limit of {MAX_FILES:,} files. Send fewer at a time.",
        code="too_many_files",
    )


@dataclass(frozen=True, kw_only=True)
class ReadLimits:
    """What one request may take."""

    max_cells: int = MAX_CELLS
    max_unpacked_bytes: int = MAX_BODY_MB * MEGABYTE
    reserve: Callable[[int], object] = lambda _size: None
    """Claims that many more bytes for the rest of the request, or raises."""
    _scratch: list[int] = field(default_factory=list, init=False)

    def reserve_scratch(self, size: int) -> None:
        """Reserve memory that is free again before the next file, so that only the most counts."""
        if (more := size - sum(self._scratch)) > 0:
            self.reserve(more)
            self._scratch.append(more)

    def claim_cells(self, cells: int, what: str, bytes_each: int = 8) -> None:
        """Refuse more cells than the limit, and reserve the memory for fewer."""
        if cells > self.max_cells:
            raise TooLarge(
                f"{what} has more than the limit of {self.max_cells:,} cells. "
                "Send fewer samples or features at a time.",
                code="too_many_cells",
            )
        self.reserve(cells * bytes_each)

    def check_unpacked(self, size: int, what: str) -> None:
        """Refuse a file that unpacks to more than the limit."""
        if size > self.max_unpacked_bytes:
            raise TooLarge(
                f"{what} unpacks to more than the limit of "
                f"{self.max_unpacked_bytes / MEGABYTE:,.0f} MB. Send a smaller file."
            )
