"""Write small instrument files, following each format's published layout."""

import io
import struct
import zipfile

import numpy as np

AXIS = np.linspace(4000, 3922, 40)
ABSORBANCE, TRANSMITTANCE, SAMPLE, REFERENCE = 0x100F, 0x140F, 0x407, 0x40B


def spectra(n, axis=AXIS, seed=0):
    """Two overlapping bands, exact in float32, and the height of the first."""
    heights = np.random.default_rng(seed).uniform(0.2, 1, (n, 2))
    bands = np.exp(-(((axis - np.array([[3970], [3950]])) / 15) ** 2))
    return np.round(heights @ bands * 2**20) / 2**20, heights[:, 0]


def opus(y, axis=AXIS, kind=ABSORBANCE, unit=b"WN", others=(), settings=()):
    """`others` are (kind, values) of earlier spectra; `settings` the sizes of parameter blocks."""

    def parameter(name, value):
        forms = {int: (0, "<i"), float: (1, "<d"), bytes: (3, "4s")}
        code, form = forms[type(value)]
        return struct.pack("<4shh", name, code, struct.calcsize(form) // 2) + struct.pack(
            form, value
        )

    blocks = []
    for code, values in [*others, (kind, y)]:
        values = np.asarray(values, "<f4")
        status = {b"DPF": 1, b"NPT": len(values), b"FXV": float(axis[0]), b"LXV": float(axis[-1])}
        status |= {b"CSF": 1.0, b"MNY": float(values.min()), b"MXY": float(values.max())}
        status |= {b"DXU": unit}
        written = b"".join(parameter(*pair) for pair in status.items()) + b"END\0\0\0\0\0"
        blocks += [(code, values.tobytes()), (code | 0x10, written)]
    for kind, count in enumerate(settings, 2):
        written = b"".join(
            parameter(b"P%02d" % at, (at, 0.5, b"ON")[at % 3]) for at in range(count)
        )
        blocks.append((kind << 4, written + b"END\0\0\0\0\0"))
    room, directory = len(blocks) + 1, b""
    at = 24 + 12 * room
    for code, content in blocks:
        directory += struct.pack("<3i", code, len(content) // 4, at)
        at += len(content)
    header = b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622.0, 24, room, len(blocks))
    return header + directory + bytes(12) + b"".join(content for _, content in blocks)


def spc(rows, axis=AXIS, *, exponent=-128, width=4, listed=False, kinds=(1, 2), old=False):
    rows = np.atleast_2d(rows)
    flags = (width == 2) | 4 * (len(rows) > 1) | 0x80 * listed
    size = (len(axis), axis[0], axis[-1])
    if old:
        content = struct.pack("<BBhfffBB", flags, 0x4D, exponent, *size, *kinds).ljust(224, b"\0")
    else:
        header = struct.pack("<BBxbIddIBB", flags, 0x4B, exponent, *size, len(rows), *kinds)
        content = header.ljust(512, b"\0") + np.asarray(axis, "<f4").tobytes() * listed
    for row in rows:
        stored = row.astype("<f4")
        if exponent != -128:
            stored = np.round(row * 2.0 ** (8 * width - exponent)).astype(f"<i{width}")
        if old:
            stored = stored.view("<i2").reshape(-1, 2)[:, ::-1]
        content += struct.pack("<xb30x", exponent) + stored.tobytes()
    return content


def asd(counts, white, taken=True):
    header = bytearray(b"as7".ljust(484, b"\0"))
    struct.pack_into("<B4xffB4xH", header, 186, 1, 350, 1, 2, len(counts))
    between = struct.pack("<H16xH", 0xFFFF * taken, 5) + b"panel"
    return bytes(header) + np.float64(counts).tobytes() + between + np.float64(white).tobytes()


def jcamp(lines, points, axis=AXIS, units=("1/CM", "ABSORBANCE"), factor=1, form="(X++(Y..Y))"):
    label = "XYDATA" if "++" in form else "XYPOINTS"
    return (
        f"##TITLE=a\r\n##JCAMP-DX=4.24 $$ note\r\n##XUNITS={units[0]}\r\n##Y UNITS={units[1]}\r\n"
        f"##FIRSTX={axis[0]}\r\n##LASTX={axis[-1]}\r\n##YFACTOR={factor}\r\n##NPOINTS={points}\r\n"
        f"##{label}={form}\r\n{lines}\r\n##END=\r\n"
    ).encode()


def plain_jcamp(y, axis=AXIS, **details):
    lines = "\n".join(f"{x} {value}" for x, value in zip(axis, y, strict=True))
    return jcamp(lines, len(y), axis, **details)


def text(y, axis=AXIS, header="", row="{},{}\n"):
    return (header + "".join(row.format(*pair) for pair in zip(axis, y, strict=True))).encode()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


WRITERS = {"0": opus, "spc": spc, "jdx": plain_jcamp, "dpt": text}
