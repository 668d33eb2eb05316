"""Build uploads as an HTTP client does, and read them."""

import io
import zipfile

import httpx
import numpy as np
import openpyxl

from plserve.readers.bodies.request import read_request
from plserve.readers.limits import ReadLimits

LIMITS = ReadLimits()


def form(file=None, *, limits=LIMITS, samples=None, test=None, **fields):
    """A file is its content, or several files' contents by their names."""
    given = {"file": file, "samples": samples, "test": test}
    parts = [
        (field, (name, content.encode() if isinstance(content, str) else content))
        for field, files in given.items()
        for name, content in (files if isinstance(files, dict) else {"upload": files}).items()
        if content is not None
    ]
    for name, value in fields.items():
        parts += [(name, (None, text)) for text in (value if isinstance(value, list) else [value])]
    request = httpx.Request("POST", "http://localhost", files=parts)
    return read_request(request.headers["content-type"], bytearray(request.read()), limits)


def read(file, expected=None, **fields):
    return form(file, **fields).read(expected)[0]


def codes(data):
    return [notice.code for notice in data.warnings]


def workbook(*sheets):
    """Each sheet is a list of rows, or a mapping from address to value."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, content in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Plate {number}")
        if isinstance(content, dict):
            for address, value in content.items():
                sheet[address] = value
        else:
            for row in content:
                sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def rewritten(book, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return file.getvalue()


def npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()
