"""What people call the features, and what else is known of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.results import Notice

Descriptions: TypeAlias = Mapping[str, str | Mapping[str, str | int | float | None] | None]
"""By feature name, a label, or else notes by their headings, of which one may be `label`."""

MOST_NOTES = 50


@dataclass(frozen=True)
class Variables:
    """Labels and notes, by the names of the features. They never affect a result."""

    labels: dict[str, str]
    notes: dict[str, dict[str, str]]
    """For each heading, the notes by feature name."""

    @classmethod
    def of(cls, described: Descriptions, names: Sequence[str]) -> tuple[Self, list[Notice]]:
        """Keep what describes the features of these `names`, and warn of those without an entry."""
        distinct, entries = list(dict.fromkeys(names)), list(described.values())
        places = dict(zip(distinct, positions(distinct, list(described)), strict=True))
        absent = [name for name, place in places.items() if place is None]
        if len(absent) == len(distinct):
            raise UnusableInput(
                f"`variables` describes {listed(list(described), 3) or 'nothing'}, but the "
                f"features are named {listed(distinct, 3)}. Use the same names in both.",
                field="variables",
            )
        notes: dict[str, dict[str, str]] = {}
        for name, place in places.items():
            entry = None if place is None else entries[place]
            fields = {"label": entry} if isinstance(entry, str) else entry or {}
            for heading, note in fields.items():
                if note is not None and (text := str(note).strip()):
                    notes.setdefault(heading, {})[name] = text
        labels = notes.pop("label", {})
        if len(notes) > MOST_NOTES:
            raise UnusableInput(
                f"`variables` has {len(notes):,} kinds of notes, and {MOST_NOTES} is the most. "
                "Remove the columns that you do not need.",
                field="variables",
            )
        message = f"`variables` lacks {counted(len(absent), 'feature')}: {listed(absent)}."
        return cls(labels, notes), [Notice("variables_not_listed", message)] if absent else []

    def notes_of(self, names: Sequence[str]) -> dict[str, list[str | None]] | None:
        return {title: list(map(notes.get, names)) for title, notes in self.notes.items()} or None
