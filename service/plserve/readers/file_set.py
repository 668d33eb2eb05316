"""All files of an upload as one `Dataset`: a lone table, several stacked, or a folder of scans."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from plserve.readers.bodies.form import Part
from plserve.readers.formats.files import File
from plserve.readers.formats.folders import Entry, unpack
from plserve.readers.formats.paths import sample_ids
from plserve.readers.limits import ReadLimits
from plserve.readers.opening import UNREADABLE, Opened, naming, open_files
from plserve.readers.payload import Expected, blaming
from plserve.readers.precedent import Precedent, with_features
from plserve.readers.scans.number_rows import MOST_COLUMNS
from plserve.readers.scans.text import Hints
from plserve.readers.sources import Source
from plserve.readers.spectra import thinned
from plserve.readers.stacking import Layer, aligned, rejected, stack
from plserve.readers.tables.describing import columns_of, preview_of
from plserve.readers.tables.id_names import ID_CANDIDATES
from plserve.readers.tables.reading import Reading
from plserve.readers.tables.selection import as_list
from plserve.readers.tables.sheet import Sheet
from plserve.readers.tables.variables import with_variables
from plserve.schemas.data_fields import Columns, Preview
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import picked
from plserve_models.results import Notice

_LAYOUT_FIELDS = {"orientation", "header", "sample_columns"}


@dataclass(kw_only=True, eq=False)
class FileSet:
    """The files of one form field, with all that says how to read them."""

    files: Sequence[Part]
    samples: memoryview | None
    variables: Part | None
    own: TableFields
    """The request's own fields, without those that it inherits from `like`."""
    options: Mapping[str, Any]
    expected: Expected | None
    like: Precedent | None
    limits: ReadLimits

    def read(self) -> tuple[Dataset, Columns | None]:
        """For a model, a file that cannot be read is a rejected sample. Training refuses it."""
        opened = self._open(lone_spectrum=self.expected is not None)
        if opened.faults and not (self.expected and opened.sources):
            raise opened.first_fault()
        lead = opened.lead
        reading = self._reading(opened, lead, self._features)
        data = self._described(self._stacked(opened, lead, reading))
        return data, None if isinstance(reading, Dataset) else columns_of(reading)

    def preview(self) -> Preview | None:
        """None for NumPy files, which have no columns to give roles to."""
        opened = self._open(lone_spectrum=True)
        if not opened.sources:
            raise opened.first_fault()
        lead = opened.lead
        if isinstance(reading := self._reading(opened, lead, self._features), Dataset):
            return None
        problem = opened.first_fault().detail if opened.faults else None
        found = replace(preview_of(reading), n_files=len(opened.names), signals=opened.signals)
        try:
            data = self._described(self._stacked(opened, lead, reading))
        except UnusableInput as error:
            return replace(found, problem=problem or found.problem or error.detail)
        return replace(
            found,
            n_samples=len(data.X),
            n_features=data.X.shape[1],
            n_groups=len(set(data.ids() if data.groups is None else data.groups)),
            sample_ids=(data.sample_ids or [])[:5],
            spectra=thinned(data),
            warnings=[notice.message for notice in data.warnings],
            problem=problem,
        )

    @cached_property
    def _fields(self) -> TableFields:
        return self.like.fields(self.own) if self.like else self.own

    @cached_property
    def _features(self) -> list[str] | None:
        """The features that an earlier model sets."""
        if self.expected:
            return list(self.expected.feature_names or ()) or None
        return self.like.features(self.own) if self.like else None

    @property
    def _axis(self) -> DeclaredAxis | None:
        model = self.expected or (self.like if self.own.signal is None else None)
        return model.declared_axis if model else None

    @cached_property
    def _entries(self) -> list[Entry]:
        encoding, sheet = self.own.encoding, self.own.sheet
        sent = [File(content, self.limits, encoding, sheet, name) for content, name in self.files]
        entries = unpack(sent)
        # The sheet of reference values often lies in the folder of scans.
        return [entry for entry in entries if entry.file.content != self.samples] or entries

    @property
    def _is_lone(self) -> bool:
        return len(self._entries) == 1 and self._entries[0].file.name == self.files[0].filename

    def _hints(self, *, lone_spectrum: bool) -> Hints | None:
        """What tells a text spectrum from a narrow table. None if all text is to be a table."""
        fields, expected = self._fields, self.expected
        n_features = (expected and expected.n_features) or 0
        as_table = not lone_spectrum or _LAYOUT_FIELDS & fields.model_fields_set
        if (self._is_lone and as_table and not fields.signal) or 0 < n_features <= MOST_COLUMNS:
            return None
        roles = (fields.target, fields.id_column, fields.group_column, fields.batch_column)
        named = (*roles, fields.weight_column, fields.features)
        columns = [name for role in named for name in as_list(role)]
        columns += expected.target_names if expected else ()
        return Hints(
            columns=columns[: 4 * MOST_COLUMNS],
            signal=fields.signal or (self._axis.signal if self._axis else None),
            among_many=not self._is_lone,
            for_spectra=bool(n_features),
            decimal=fields.decimal,
        )

    def _open(self, *, lone_spectrum: bool) -> Opened:
        """`lone_spectrum` says whether one file of two columns may be a spectrum."""
        hints = self._hints(lone_spectrum=lone_spectrum)
        entries = [Entry(replace(file, hints=hints), fault) for file, fault in self._entries]
        ids = sample_ids([entry.file.name for entry in entries], self._listed)
        opened = open_files(entries, ids, self._fields.signal, self._axis, self._features)
        if opened.sources and not self.expected:  # A prediction rejects them, and so goes on.
            opened.skip_notes()
        return opened

    def _listed(self) -> list[str]:
        """The cells of the `samples` file, in the columns that may hold its IDs."""
        if not (sheet := self._samples_sheet):
            return []
        rows, width = np.arange(len(sheet.kinds)), min(sheet.kinds.shape[1], ID_CANDIDATES)
        return [cell for column in range(width) for cell in sheet.text(rows, column)]

    @cached_property
    def _samples_sheet(self) -> Sheet | None:
        if self.samples is None:
            return None
        with blaming("samples"):
            return File(self.samples, self.limits, self.own.encoding).table()

    def _described(self, data: Dataset) -> Dataset:
        """The data with their `variables`, which only training needs."""
        if self.variables is None or self.expected:
            return data
        file = self._variables_file(self.variables)
        with blaming("variables"):
            return with_variables(data, file.table(), self.limits)

    def _variables_file(self, part: Part) -> File:
        if part.filename:
            return File(part.content, self.limits, self.own.encoding)
        name = str(part.content[:200], "utf-8", "replace")
        beside = [File(self.samples, self.limits)] if self.samples else []
        for file in [*(entry.file for entry in self._entries[:1]), *beside]:
            if file.format == "XLSX":
                return replace(file, sheet=name)
        raise UnusableInput(
            f"`variables` names the sheet {quoted(name)}, but no workbook was sent. If you meant "
            "a file, check its path. With curl, upload it as `-F variables=@peaks.csv`.",
            field="variables",
        )

    def _reading(
        self, opened: Opened, source: Source, features: list[str] | None
    ) -> Dataset | Reading:
        """Give a source's columns their roles, taking `features` by name if it has them all."""
        fields, samples, several = self._fields, self._samples_sheet, len(opened.sources) > 1
        if isinstance(source.content, Dataset):
            fields, samples = (TableFields(), None) if several else (self.own, samples)
        elif features and not self.expected:
            fields = fields.model_copy(update={"features": features})
        # What was inherited, or is meant for several tables, need not be in this one.
        optional = {"id_column", "ignore"} - (set() if several else self.own.model_fields_set)
        optional |= {"features"} if features else set()
        with naming(source.name):
            if samples and not source.scans and opened.sources[0].scans:
                with suppress(UnusableInput):  # Beside scans, a table may hold its own targets.
                    return source.reading(None, fields, self.options, self.expected, optional)
            return source.reading(samples, fields, self.options, self.expected, optional)

    def _refuse_unknown_columns(self, sources: Sequence[Source]) -> None:
        """A column that the request names may be absent from some tables, but not from all."""
        tables = [source.absent for source in sources if not isinstance(source.content, Dataset)]
        for option in ("id_column", "ignore"):
            for name in as_list(getattr(self.own, option)):
                if tables and all(name in absent for absent in tables):
                    raise UnusableInput(
                        f"The files have no column {quoted(name)}, which `{option}` asks for.",
                        code="unknown_column",
                        field=option,
                    )

    def _stacked(self, opened: Opened, lead: Source, reading: Dataset | Reading) -> Dataset:
        others = [source for source in opened.sources if source is not lead]
        with naming(lead.name):
            first = lead.dataset(reading)
            if others or not self.expected:  # A model matches its own samples.
                first = with_features(first, self._features, self._axis)
        if lead.scans:
            first = self._checked_scans(first, opened.names[0] if len(opened.names) == 1 else "")
        places = lead.scans.places if lead.scans else [lead.place] * len(first.X)
        layers, faults = [Layer(opened.names[lead.place], places, first)], dict(opened.faults)
        for source in others:
            try:
                data = self._matched(opened, source, first, reading)
            except UNREADABLE as error:
                if not lead.scans:
                    raise
                if not self.expected:
                    advice = "If it is the table of reference values, give it as `samples`."
                    detail = f"{error.detail} It was read as a table, among spectra. {advice}"
                    raise error.copy(detail) from None
                faults[source.place] = error.copy()
            else:
                layers.append(Layer(source.name, [source.place] * len(data.X), data))
        self._refuse_unknown_columns(opened.sources)
        if self.expected:
            self.limits.claim_cells(len(faults) * first.X.shape[1], "The upload")
            layers += [
                rejected(opened.names[at], opened.ids[at], at, error.detail, first)
                for at, error in faults.items()
            ]
        classifies = self.options.get("task") == "classification"
        data = stack(layers, opened.ids, self.limits, classifies=classifies)
        return replace(data, warnings=[*data.warnings, *opened.notices()])

    def _checked_scans(self, data: Dataset, lone_name: str) -> Dataset:
        """Check scans against an earlier model. A lone file is named, as it may be cut short."""
        if lone_name:
            with naming(lone_name):
                with_features(data, self._features, self._axis)
        trained, sent = self._axis, data.declared_axis
        if not (trained and trained.signal and sent and sent.signal is None):
            return data
        message = (
            f"The model was trained on {trained.signal}, but the files do not state their signal. "
            "Check that it is the same, and name it in `signal`."
        )
        return replace(data, warnings=[*data.warnings, Notice("signal_assumed", message)])

    def _matched(
        self, opened: Opened, source: Source, first: Dataset, lead: Dataset | Reading
    ) -> Dataset:
        """A further table's samples, with the features of the `first`."""
        reading = self._reading(opened, source, first.feature_names)
        with naming(source.name):
            data = aligned(source.dataset(reading), first, inherited=bool(self._features))
        if self._features or isinstance(reading, Dataset):
            return data
        known = () if isinstance(lead, Dataset) else set(lead.table.names)
        ignored = picked(reading.table.names, np.array(reading.roles.ignored, dtype=np.intp))
        if not (extra := [name for name in ignored if name not in known]):
            return data
        message = f"Columns that the other files lack were ignored: {listed(extra, 20)}."
        return replace(data, warnings=[*data.warnings, Notice("extra_columns", message)])
