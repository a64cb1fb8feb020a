"""What an upload is, whatever its name says, and getting at its contents within a size limit."""

import gzip
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Literal, NamedTuple

from bs4 import UnicodeDammit

from heatlink.errors import Invalid, TooLarge
from heatlink.formats.grids import quoted

Kind = Literal["text", "xlsx", "npy", "npz", "mat", "parquet"]
_GZIP, _ZIP, _OLE = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# A Parquet file's first page header follows its magic, since text may well begin with "PAR1".
_MAGIC: dict[bytes, Kind] = {b"\x93NUMPY": "npy", b"PAR1\x15": "parquet"}
_MAGIC |= {b"MATLAB 5.0 MAT": "mat", b"MATLAB 7.3 MAT": "mat"}
_NO_TABLE = re.compile(r"(^|/)(\.|__MACOSX|readme|licen[cs]e|thumbs\.db|$)", re.I)
_CHUNK = 1 << 20
DAMAGED = (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError, RuntimeError)


class Unpacked(NamedTuple):
    path: Path
    kind: Kind
    member: str | None = None
    """Its name, if it came out of a zip archive."""


def unpack(path: Path, max_bytes: int, member: str | None = None) -> Unpacked:
    """The file to read, which lies beside `path`. `member` chooses among an archive's files."""
    try:
        found = _identified(path, max_bytes)
        if isinstance(found, Path):
            with zipfile.ZipFile(found) as archive:
                member = _table_in(archive.namelist(), member)
                with archive.open(member) as source:
                    path = _copy(source, path.with_name("member"), max_bytes, 0)
            if isinstance(found := _identified(path, max_bytes), Path):
                raise Invalid(f"{member!r} is itself an archive. Upload the table inside it.")
            return found._replace(member=member)
    except (*DAMAGED, ValueError, lzma.LZMAError) as error:
        raise Invalid(f"The file is damaged or cut short ({error}). Upload it again.") from None
    return found


def _identified(path: Path, max_bytes: int) -> Unpacked | Path:
    """A bare path is that of a zip archive of other files."""
    if _head(path).startswith(_GZIP):
        with path.open("rb") as packed:
            packed.seek(-4, 2)
            declared = int.from_bytes(packed.read(), "little")  # the size, modulo 2^32
        with gzip.open(path) as source:
            path = _copy(source, path.with_name(f"unpacked-{path.name}"), max_bytes, declared)
    head = _head(path)
    if head.startswith(_ZIP):
        kind = _kind_of_archive(path, max_bytes)
        return Unpacked(path, kind) if kind else path
    if head.startswith(_OLE):
        raise Invalid("This is an old or encrypted Excel workbook. Save it as .xlsx or CSV.")
    if not head:
        raise Invalid("The file is empty.")
    return Unpacked(path, next((k for m, k in _MAGIC.items() if head.startswith(m)), "text"))


def _table_in(names: list[str], wanted: str | None) -> str:
    tables = [name for name in names if not _NO_TABLE.search(name)]
    named = [name for name in tables if wanted in (name, name.rpartition("/")[2])]
    if len(chosen := named or tables) != 1:
        advice = f"{quoted(tables)}. Set sheet to one of them" if tables else "no table"
        raise Invalid(f"The archive holds {advice}.")
    return chosen[0]


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text, and its encoding."""
    data = path.read_bytes()
    if encoding:
        text: str | None = data.decode(encoding, "replace").removeprefix("\ufeff")
    else:
        read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        text = read.unicode_markup
    if text is None or "\0" in text:
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise Invalid(
            f"The file holds binary data, not text in {tried}. If it is text in another encoding, "
            "set encoding."
        )
    if not encoding and not str(read.original_encoding).startswith("utf"):
        _refuse_mixed_encodings(data)
    return text, encoding or str(read.original_encoding)


def _refuse_mixed_encodings(data: bytes) -> None:
    """One stray byte makes a file not UTF-8, and read as anything else its `é` would be `Ã©`."""
    if not data.decode("utf-8", "ignore").isascii():
        line = data.decode("utf-8", "replace").partition("\ufffd")[0].count("\n") + 1
        raise Invalid(
            f"Part of the file is UTF-8, but line {line} is not. Mend that line, or set encoding: "
            "to utf-8, which reads what is not as \ufffd, or to the file's own, such as cp1252."
        )


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _copy(source: IO[bytes] | gzip.GzipFile, target: Path, max_bytes: int, declared: int) -> Path:
    with target.open("wb") as out:
        while chunk := source.read(_CHUNK):
            # A small file is read to its end, since one that is cut short declares any size.
            is_long = out.tell() > 16 * _CHUNK
            if out.tell() + len(chunk) > max_bytes or (is_long and declared > max_bytes):
                raise _too_large(max_bytes)
            out.write(chunk)
    return target


def _kind_of_archive(path: Path, max_bytes: int) -> Kind | None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > max_bytes:
            raise _too_large(max_bytes)
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        return "xlsx"
    if "content.xml" in names or "[Content_Types].xml" in names:
        raise Invalid("This kind of document cannot be read. Save it as .xlsx or CSV.")
    return "npz" if names and all(name.endswith(".npy") for name in names) else None


def _too_large(max_bytes: int) -> TooLarge:
    return TooLarge(f"The file unpacks to more than the limit of {max_bytes >> 20:,} MB. Split it.")
