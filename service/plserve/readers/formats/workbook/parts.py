"""Find the sheets among the members of a workbook's archive."""

import posixpath
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from plserve.readers.formats.archive import unpacking
from plserve.readers.limits import ReadLimits

_BYTES_PER_XML_BYTE = 30
_NEVER_READ = (
    "docProps/",
    "xl/theme/",
    "xl/calcChain",
    "xl/pivotCache/",
    "xl/charts/",
    "customXml/",
    "xl/drawings/",
    "xl/comments",
    "xl/externalLinks/",
)


@dataclass(frozen=True)
class Tab:
    """A sheet as the workbook lists it."""

    place: int
    name: str
    path: str
    shows_cells: bool
    """Whether it is neither hidden nor a chart."""


def list_tabs(archive: zipfile.ZipFile, limits: ReadLimits) -> list[Tab]:
    paths = {_plain(path): path for path in archive.namelist()}
    entries = parse_part(archive, paths["xl/_rels/workbook.xml.rels"], limits)
    links, tabs = {entry.get("Id"): entry.attrib for entry in entries}, list[Tab]()
    for sheet in parse_part(archive, "xl/workbook.xml", limits).iterfind("{*}sheets/{*}sheet"):
        [link] = (links[value] for key, value in sheet.items() if key.endswith("}id"))
        target = posixpath.join("/xl", _plain(link["Target"]))
        path = paths.get(target.lstrip("/"), "")
        shown = sheet.get("state", "visible") == "visible" and link["Type"].endswith("/worksheet")
        tabs.append(Tab(len(tabs), sheet.attrib["name"], path, shown))
    return tabs


def awaits_calculation(archive: zipfile.ZipFile, limits: ReadLimits) -> bool:
    """Whether the program that wrote the workbook left its formulas for Excel to compute."""
    return any(
        entry.get("fullCalcOnLoad") in ("1", "true") or entry.get("calcOnSave") in ("0", "false")
        for entry in parse_part(archive, "xl/workbook.xml", limits).iterfind("{*}calcPr")
    )


def _plain(path: str) -> str:
    """Some programs write a member's path in another letter case, or with backslashes."""
    return path.lower().replace("\\", "/")


def members_for(archive: zipfile.ZipFile, wanted: Sequence[Tab], tabs: Sequence[Tab]) -> list[str]:
    """The members needed to read the wanted sheets: no other sheet, picture or pivot table."""
    own = {tab.path for tab in wanted}
    others = {tab.path for tab in tabs} - own
    return [
        path
        for path in archive.namelist()
        if (path in own or path.lower().endswith((".xml", ".rels")))
        and not path.startswith(_NEVER_READ)
        and path not in others
    ]


def parse_part(archive: zipfile.ZipFile, path: str, limits: ReadLimits) -> ElementTree.Element:
    limits.reserve(_BYTES_PER_XML_BYTE * archive.getinfo(path).file_size)
    with unpacking():
        xml = archive.read(path)
    return ElementTree.fromstring(xml.lstrip())
