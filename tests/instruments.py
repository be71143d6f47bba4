"""Spectra, written as instruments write them."""

import io
import struct
import zipfile

import numpy as np

AXIS = np.linspace(1000, 1100, 51)


def oil(kind, seed, x=AXIS):
    """A peak, whose place depends on the kind."""
    centre = {"olive": 1030, "corn": 1070}[kind]
    return (np.exp(-(((x - centre) / 15) ** 2)) + np.random.default_rng(seed).normal(0.1, 0.01, len(x))).round(4)


def jcamp_of(lines, points, first=1, last=None, **labels):
    labels = {"XUNITS": "NANOMETERS", "YUNITS": "ABSORBANCE", "FIRSTX": first, "LASTX": last or points} | labels
    head = "".join(f"##{label}= {value}\n" for label, value in labels.items())
    return f"##TITLE= t\n##JCAMP-DX= 4.24\n{head}##NPOINTS= {points}\n##XYDATA= (X++(Y..Y))\n{lines}\n##END=\n".encode()


def jcamp(y, x=AXIS, **labels):
    lines = "\n".join(f"{x[at]} " + " ".join(map(str, y[at : at + 6])) for at in range(0, len(x), 6))
    return jcamp_of(lines, len(x), x[0], x[-1], **labels)


def pairs(y, x=AXIS, between=","):
    return "".join(f"{place}{between}{value}\n" for place, value in zip(x, y, strict=True)).encode()


def spc(subfiles, points, flags=0, exponent=-128, listed=b"", x=AXIS):
    """Each subfile is its exponent and its bytes."""
    head = struct.pack("<BcBbIddIBB", flags, b"K", 0, exponent, points, x[0], x[-1], len(subfiles), 3, 2)
    parts = (struct.pack("<xb14xI12x", own, points) + data for own, data in subfiles)
    return head.ljust(512, b"\0") + listed + b"".join(parts)


def opus(blocks, x=AXIS):
    """`blocks` has the values under each block's code."""
    contents = []
    for code, y in blocks.items():
        about = struct.pack("<4sHHi", b"NPT", 0, 2, len(y)) + struct.pack("<4sHH4s", b"DXU", 3, 2, b"WN")
        for name, value in ((b"FXV", x[0]), (b"LXV", x[-1]), (b"CSF", 1)):
            about += struct.pack("<4sHHd", name, 1, 4, value)
        contents += [(code, np.asarray(y, "<f4").tobytes()), (code | 16, about + b"END\0\0\0\0\0")]
    start, directory = 24 + 12 * len(contents), b""
    for code, content in contents:
        directory += struct.pack("<3I", code, len(content) // 4, start)
        start += len(content)
    head = b"\n\n\xfe\xfe" + struct.pack("<d3I", 920622, 24, len(contents), len(contents))
    return head + directory + b"".join(content for _, content in contents)


def omnic(y, kind=17, x=AXIS):
    header = struct.pack("<4xIIIff", len(y), 3, kind, x[0], x[-1])
    entries = struct.pack("<H8xBxII6xBxII6x", 2, 2, 336, len(header), 3, 336 + len(header), 4 * len(y))
    return b"Spectral Data File\r\n".ljust(294, b"\0") + entries + header + np.asarray(y, "<f4").tobytes()


def asd(signal, reference=None, version=b"as8", kind=0):
    head = struct.pack("<3s183xB4xffB4xH278x", version, kind, AXIS[0], AXIS[1] - AXIS[0], 2, len(signal))
    white = np.zeros(len(signal)) if reference is None else reference
    return head + signal.tobytes() + struct.pack("<H16xH", 0xFFFF * white.any(), 4) + b"tile" + white.tobytes()


def scans(each=6, seed=0, write=jcamp):
    kinds = [kind for kind in ("olive", "corn") for _ in range(each)]
    return {f"scans/{kind}/{kind[0]}{at}.jdx": write(oil(kind, seed + at)) for at, kind in enumerate(kinds)}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def save(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
