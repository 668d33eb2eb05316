"""Features given as `first:last`. The client shares this, so nothing heavy is imported."""

from collections.abc import Sequence

from plserve_models.names import positions


def span_ends(wanted: object, names: Sequence[str]) -> list[str] | None:
    """The names of the first and the last column; None if `wanted` is no span."""
    if not isinstance(wanted, str) or ":" not in wanted or wanted in names:
        return None
    # A name may hold a colon itself, as the lipid PC 34:1 does.
    cuts = [at for at, mark in enumerate(wanted[:500]) if mark == ":"][:10] or [wanted.index(":")]
    spans = [[wanted[:at], wanted[at + 1 :]] for at in cuts]
    return next((span for span in spans if None not in positions(span, names)), spans[0])
