"""Opens a file as bytes or lines, however it was compressed and encoded."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from sightcheck.core import limits
from sightcheck.core.errors import SightcheckError, log

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BLOCK = 1 << 20


def too_large(path: Path, what: str, limit: int) -> SightcheckError:
    return SightcheckError(
        f"{path}: {what} is over the limit of {limit:,}. Check that it is the right file, "
        "or split it."
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unzipped if it is gzip. What goes wrong while reading names the file."""
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise SightcheckError(f"{path} {cause}. Check the path.")
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise too_large(path, "its size in bytes", limits.FILE_BYTES)
        with path.open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                yield file
                return
            with gzip.open(file) as unzipped:
                yield cast(IO[bytes], unzipped)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise SightcheckError(f"{path} cannot be read: {error}. Save or copy it again.") from error


def read_lines(path: Path) -> Iterator[str]:
    """The file's lines, each ending in a plain newline if it ends in any."""
    with open_bytes(path) as file:
        encoding = _encoding(path, file)
        file.seek(0)
        with io.TextIOWrapper(file, encoding) as text:
            while line := text.readline(limits.LINE_CHARACTERS + 1):
                if len(line) > limits.LINE_CHARACTERS:
                    raise too_large(path, "a line's length", limits.LINE_CHARACTERS)
                yield line.lstrip("\ufeff")  # files joined with cat have a mark each


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def _encoding(path: Path, file: IO[bytes]) -> str:
    """Read the file once to learn its encoding, and that it does not unpack without end."""
    block = file.read(_BLOCK)
    wide = next((name for mark, name in _MARKS if block.startswith(mark)), None)
    if wide is None and block[:2].count(0) == 1:
        wide = "utf-16-le" if block[0] else "utf-16-be"
    decoder = codecs.getincrementaldecoder("utf-8")()
    while block:
        if file.tell() > limits.UNPACKED_BYTES:
            raise too_large(path, "its unpacked size in bytes", limits.UNPACKED_BYTES)
        try:
            if wide is None:
                decoder.decode(block)
        except UnicodeDecodeError:
            wide = _legacy_encoding(path, block)
        block = file.read(_BLOCK)
    return wide or "utf-8"


def _legacy_encoding(path: Path, block: bytes) -> str:
    # Western text has an accent here and there; GBK and its kin have runs of high bytes.
    if b"\0" in block or re.search(rb"[\x80-\xff]{4}", block):
        raise SightcheckError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    log.warning("%s is not UTF-8, so it was read as Windows-1252.", path)
    return "cp1252"
