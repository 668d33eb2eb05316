"""Read each file of an upload, and set aside those that hold no samples or cannot be used."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from plserve.errors import Malformed, TooLarge, UnsupportedFormat
from plserve.readers.formats.files import Content
from plserve.readers.formats.folders import Entry
from plserve.readers.formats.paths import extension, is_document
from plserve.readers.limits import ReadLimits
from plserve.readers.scans.collecting import FileScan, collect
from plserve.readers.scans.scan import Scan, choose
from plserve.readers.sources import Source
from plserve.readers.tables.table import SampleSheetFault
from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.errors import PlserveError, UnusableInput, listed, quoted
from plserve_models.results import Notice

UNREADABLE = (Malformed, UnsupportedFormat, UnusableInput)
"""What one file can be blamed for. A limit or a full server stops the whole request."""
_NOTES = {"txt", "csv", "tsv", "xlsx"}


@dataclass(kw_only=True)
class Opened:
    """What the files hold. Each is known by its place among them."""

    names: list[str]
    ids: list[str]
    """For each file, the sample ID that its name gives."""
    sources: list[Source] = field(default_factory=list)
    faults: dict[int, PlserveError] = field(default_factory=dict)
    """For each file that cannot be used, an error that names it."""
    skipped: list[str] = field(default_factory=list)
    """The names of files that hold no samples."""
    signals: list[str] = field(default_factory=list)
    """What `signal` may be, in the first instrument file."""

    @property
    def lead(self) -> Source:
        """The source that settles the features: the scans, or else the largest table."""
        return max(self.sources, key=lambda source: (bool(source.scans), source.n_cells))

    def first_fault(self) -> PlserveError:
        """The first file's error, with the names of any others that failed."""
        first, *others = sorted(self.faults)
        error = self.faults[first]
        if not others:
            return error.copy()
        names = listed([self.names[at] for at in others], 5)
        return error.copy(f"{error.detail} Also unusable: {names}.")

    def skip_notes(self) -> None:
        """Skip the tables beside scans that are of another file type and too small for a spectrum.

        A file of the scans' own type may be a damaged scan, and so it stays to be refused.
        """
        if not (scans := self.lead.scans):
            return
        types = _NOTES - {extension(self.names[at]) for at in scans.places}
        notes = [
            source
            for source in self.sources
            if not isinstance(source.content, Dataset)
            and extension(source.name) in types
            and 2 * max(source.content.kinds.shape) < len(scans.names)
        ]
        self.skipped += [source.name for source in notes]
        self.sources = [source for source in self.sources if source not in notes]

    def notices(self) -> list[Notice]:
        message = f"Skipped files that hold no samples: {listed(self.skipped)}."
        return [Notice("files_skipped", message)] if self.skipped else []


def open_files(
    entries: Sequence[Entry],
    ids: list[str],
    signal: str | None,
    trained: DeclaredAxis | None,
    wanted: Sequence[str] | None,
) -> Opened:
    """Read each file. `trained` is the unit and signal, and `wanted` the features, of any model."""
    opened = Opened(names=[entry.file.name for entry in entries], ids=ids)
    found: list[FileScan] = []
    cells, limits = 0, entries[0].file.limits
    only_documents = all(map(is_document, opened.names))
    for place, (name, entry) in enumerate(zip(opened.names, entries, strict=True)):
        if is_document(name) and not only_documents:
            opened.skipped.append(name)
            continue
        try:
            # NumPy would warn of the values in a damaged file, which are refused anyway.
            with naming(name), np.errstate(all="ignore"):
                content = _read(entry, among_many=len(entries) > 1)
                if isinstance(content, list):
                    # Counted first, since a file that is then rejected has taken its time too.
                    cells += max(scan.values.size for scan in content)
                    offered = dict.fromkeys(scan.name for scan in content)
                    opened.signals = opened.signals or list(filter(None, offered))
                    content = _chosen(content, signal, trained or DeclaredAxis())
        except UNREADABLE as error:
            opened.faults[place] = error.copy()
            content = []
        if isinstance(content, list):
            found += [FileScan(place, name, ids[place], scan) for scan in content]
            cells += sum(scan.values.size for scan in content[1:])
        else:
            opened.sources.append(Source(place=place, name=name, content=content))
            cells += opened.sources[-1].n_cells
        if len(entries) > 1:
            limits.claim_cells(cells, "The upload", bytes_each=0)
    if found:
        _add_scans(opened, found, wanted, limits)
    elif signal is not None and not opened.faults:
        raise UnusableInput(
            "`signal` is for instrument files, and this is a table. Remove it.",
            code="unknown_option",
            field="signal",
        )
    return opened


def _read(entry: Entry, *, among_many: bool) -> Content:
    if entry.fault:
        raise entry.fault.copy()
    if among_many and not entry.file.content:
        raise Malformed("The file is empty. Copy it again, or leave it out.", field="file")
    return entry.file.read()


def _chosen(scans: list[Scan], signal: str | None, trained: DeclaredAxis) -> list[Scan]:
    scans = choose(scans, signal, trained.signal or "")
    for scan in scans:
        trained.require(scan.declared)
    return scans


def _add_scans(
    opened: Opened, found: Sequence[FileScan], wanted: Sequence[str] | None, limits: ReadLimits
) -> None:
    scans, misfits = collect(found, wanted, limits)
    opened.faults |= {at: _named(error, opened.names[at]) for at, error in misfits.items()}
    if scans:
        source = Source(place=scans.places[0], name="", content=scans.sheet, scans=scans)
        opened.sources.insert(0, source)


def _named(error: PlserveError, name: str) -> PlserveError:
    """The same error, saying which file it is about."""
    if error.field == "samples" or isinstance(error, SampleSheetFault):
        named = "`samples`" in error.detail
        return error if named else error.copy(f"In the `samples` file: {error.detail}")
    if not name:
        return error
    shown = quoted(name if len(name) <= 120 else f"...{name[-117:]}", 120)
    return error.copy(f"In {shown}: {error.detail}")


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except (*UNREADABLE, TooLarge) as error:
        raise _named(error, name) from None
