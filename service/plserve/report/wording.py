"""Names as a report spells them."""

from collections.abc import Sequence
from os.path import commonprefix

from plserve_models.options import Label
from plserve_models.wording import short

STATISTICS = {"q2": "Q²", "balanced_accuracy": "balanced accuracy"}


def abbreviated(names: Sequence[Label], most: int = 24) -> list[str]:
    """Short names that can still be told apart: by the part that differs, or else by a number."""
    whole = [" ".join(str(name).split()) for name in names]
    shared = commonprefix(whole)  # noqa: RUF071, as these are no paths
    start = max(0, len(shared) - most // 2)
    if start:
        start = shared.find(" ", start - 1) + 1 or start
    for tags in (
        [short(name, most) for name in whole],
        [name if len(name) <= most else _excerpt(name, start, most) for name in whole],
    ):
        if len(set(tags)) == len(set(whole)):
            return tags
    return [f"{place}. {short(name, most - 4)}" for place, name in enumerate(whole, 1)]


def _excerpt(name: str, start: int, most: int) -> str:
    end = start + most - 2
    return "…" * (start > 0) + name[start:end].strip() + "…" * (end < len(name))


def first_of(shown: int, total: int, noun: str) -> str:
    """A note that only the first few items are shown, where that is so."""
    return f" The first {shown} of {total:,} {noun} are shown." if shown < total else ""


def joined(phrases: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
