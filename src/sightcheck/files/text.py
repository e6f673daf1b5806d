"""Opens a file as bytes or lines, however it was compressed and encoded."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from sightcheck.core import limits
from sightcheck.core.errors import SightcheckError, log

# Where bytes are valid in several, the lower number wins: the library's own ranking, by how
# natural the text looks, misreads short files.
_ENCODINGS = {"utf_32": 0, "utf_16": 0, "utf_8": 1, "cp1252": 2, "utf_16_le": 3, "utf_16_be": 3}
# A word of GBK, say, or damaged UTF-8, or no text at all.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{3}|(?<![A-Za-z.!?])[^\x00-\x7f\xa0]{2}(?![A-Za-z])|\x00")
_BLOCK = 1 << 16
_ENOUGH_TO_PROJECT = 32 << 20  # unpacked bytes
_BEST_PACKING = 1032  # deflate cannot shrink anything further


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
                _check_unpacked_size(path, file, unzipped)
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
    from charset_normalizer import from_bytes

    # Later blocks of plain ASCII tell nothing, and a table of embedded images is little else.
    first = file.read(_BLOCK)
    telling = (block for block in iter(lambda: file.read(_BLOCK), b"") if not block.isascii())
    matches = from_bytes(
        b"".join((first, *telling)),
        threshold=math.inf,
        cp_isolation=list(_ENCODINGS),
        preemptive_behaviour=False,
    )
    readings = [reading for match in matches for reading in (match, *match.submatch)]
    best = min(readings, key=lambda r: ("\0" in str(r)[:4], _ENCODINGS[r.encoding]), default=None)
    if best is None or (best.encoding == "cp1252" and _NOT_WESTERN.search(str(best))):
        raise SightcheckError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    if best.encoding == "cp1252":
        log.warning("%s is not UTF-8, so it was read as Windows-1252.", path)
    return best.encoding


def _check_unpacked_size(path: Path, packed: IO[bytes], unzipped: gzip.GzipFile) -> None:
    """Judge the whole by the part unpacked so far: gzip's own record of it wraps at 4 GiB."""
    size = path.stat().st_size
    if size * _BEST_PACKING <= limits.UNPACKED_BYTES:
        return
    while unzipped.read(1 << 20):
        done = unzipped.tell()
        whole = done * size / packed.tell() if done >= _ENOUGH_TO_PROJECT else done
        if whole > limits.UNPACKED_BYTES:
            raise too_large(path, "its unpacked size in bytes", limits.UNPACKED_BYTES)
    unzipped.seek(0)
