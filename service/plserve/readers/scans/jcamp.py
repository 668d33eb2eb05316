"""JCAMP-DX spectra (McDonald and Wilks 1988, Applied Spectroscopy 42:151), packed or plain.

The jcamp package only prints that a check has failed, and returns the wrong values all the same.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, islice, repeat

import numpy as np

from plserve.errors import UnsupportedFormat
from plserve.readers.limits import ReadLimits
from plserve.readers.scans.scan import Scan, claim_points, damaged, signal_named, unit_of

_RECORD = re.compile(r"^[ \t]*##([^=\n]{0,80})=", re.MULTILINE)
_USED = {"XYDATA", "XYPOINTS", "NPOINTS", "FIRSTX", "LASTX", "XFACTOR", "YFACTOR", "XUNITS"}
_USED |= {"YUNITS", "DATATYPE"}
_PLAIN = r"[-+]?(?:\d++\.?\d*+|\.\d++)"
_PACKING = re.compile(r"[@%A-DF-Za-df-s]|[Ee](?![-+]\d)(?!\d+(?![^\s,;]))")
_PLAIN_TOKEN = re.compile(rf"{_PLAIN}(?:[Ee][-+]?\d++)?|[^\s,;]")
_PACKED_TOKEN = re.compile(rf"{_PLAIN}(?:[Ee][-+]\d\d)?|[@%A-Za-s][\d.]*+|[^\s,;]")
# A letter stands for a sign and a first digit: of a value, of a difference, or of a repeat count.
_DIGITS = [*"0123456789", *(f"-{digit}" for digit in "123456789")]
_VALUE = dict(zip("@ABCDEFGHIabcdefghi", _DIGITS, strict=True)) | {"?": "nan"}
_DIFFERENCE = dict(zip("%JKLMNOPQRjklmnopqr", _DIGITS, strict=True))
_REPEAT = dict(zip("STUVWXYZs", "123456789", strict=True))
_BYTES_PER_NUMBER = 40


def is_jcamp(content: memoryview) -> bool:
    head = bytes(content[:2000]).upper()
    return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*##", head) and re.search(rb"## ?JCAMP.?DX", head))


def read_jcamp(content: memoryview, limits: ReadLimits) -> list[Scan]:
    """A scan for each block that holds a spectrum."""
    limits.reserve(6 * len(content))
    text = re.sub(r"\$\$.*", "", re.sub("\r\n?", "\n", str(content, "latin-1")))
    scans: list[Scan] = []
    try:
        for block in _blocks(text):
            points = int(_number(block["NPOINTS"]))
            claim_points("JCAMP-DX", 1, points, limits)
            limits.claim_cells((len(scans) + 1) * points, "The file", bytes_each=0)
            limits.reserve(0 if scans else _BYTES_PER_NUMBER * points)
            scans.append(_scan(block, points))
    except KeyError as error:
        raise damaged("JCAMP-DX", f"it lacks ##{error.args[0]}") from None
    except (ValueError, IndexError, OverflowError):
        raise damaged("JCAMP-DX", "its numbers fail the format's checks") from None
    if not scans:
        raise UnsupportedFormat(
            "The JCAMP-DX file holds no spectrum as XYDATA or XYPOINTS. Peak tables and NTUPLES "
            "are not read: export the whole spectrum as two columns of text.",
            field="file",
        )
    return scans


def _blocks(text: str) -> Iterator[dict[str, str]]:
    """The records of each block with a spectrum, by their labels."""
    block: dict[str, str] = {}
    label, start = "", 0
    for record in _RECORD.finditer(text):
        if label in _USED:
            block[label] = text[start : record.start()]
        label, start = re.sub(r"[\s/_-]", "", record[1]).upper(), record.end()
        if label == "END":
            if "XYDATA" in block or "XYPOINTS" in block:
                yield block
            block = {}
    if label != "END":
        raise KeyError("END")


def _number(text: str) -> float:
    return float(text[:100].replace(",", "."))


def _scan(block: Mapping[str, str], points: int) -> Scan:
    form, _, lines = (block.get("XYDATA") or block["XYPOINTS"]).partition("\n")
    if "++" in form:
        axis = np.linspace(_number(block["FIRSTX"]), _number(block["LASTX"]), points)
        values = np.array(_ordinates(lines, points))
    else:
        tokens = islice(_PLAIN_TOKEN.finditer(lines), 2 * points + 2)
        pairs = np.array([float(token[0].replace("?", "nan")) for token in tokens]).reshape(-1, 2)
        axis, values = pairs[:, 0] * _number(block.get("XFACTOR", "1")), pairs[:, 1]
    if len(values) != points:
        raise damaged("JCAMP-DX", f"it does not hold the {points:,} points that it declares")
    return Scan(
        axis=axis,
        values=values[None] * _number(block.get("YFACTOR", "1")),
        unit=unit_of(block.get("XUNITS", "")),
        signal=signal_named(block.get("YUNITS", "")) or signal_named(block.get("DATATYPE", "")),
    )


def _ordinates(lines: str, points: int) -> list[float]:
    """Decode (X++(Y..Y)). After a line that ends in a difference, the next repeats its last y."""
    tokens = _PACKED_TOKEN if _PACKING.search(lines) else _PLAIN_TOKEN
    values: list[float] = []
    step: float | None = None
    for line in re.finditer(r"\S.*", lines):
        to_check = step is not None
        for match in islice(tokens.finditer(line[0]), 1, None):
            first, rest = match[0][0], match[0][1:]
            if first in _REPEAT:
                count = min(int(_REPEAT[first] + rest), points + 1) - 1
                values += accumulate(repeat(step or 0, count), initial=values.pop())
            elif first in _DIFFERENCE:
                step = float(_DIFFERENCE[first] + rest)
                values.append(values[-1] + step)
            else:
                value, step = float(_VALUE.get(first, first) + rest), None
                if not to_check:
                    values.append(value)
                # Some programs write 0 for the check that closes the file.
                elif abs(value - values[-1]) > 1e-6 and (value or len(values) < points):
                    raise ValueError
            to_check = False
            if len(values) > points:
                return values
    return values
