"""Downloads that resume, are checked, and appear whole or not at all."""

import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from urllib.parse import urlsplit

from sightcheck.core import limits
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError
from sightcheck.core.hashing import file_digest
from sightcheck.files.atomic import cannot_write, replacing
from sightcheck.files.text import too_large

Progress = Callable[[int, int | None], None]  # bytes so far, and in all

_HELD_BACK = ContextVar("held_back", default=False)
_PAUSES = (0, 1.0, 4.0)  # seconds before each attempt
_BUSY = (408, 429)
_TIMEOUT = 30  # seconds of silence


def is_offline() -> bool:
    asked = os.environ.get("SIGHTCHECK_OFFLINE", "").lower() not in ("", "0", "false")
    return asked or _HELD_BACK.get()


@contextmanager
def no_downloads() -> Iterator[None]:
    token = _HELD_BACK.set(True)
    try:
        yield
    finally:
        _HELD_BACK.reset(token)


def fetch(
    download: Download,
    progress: Progress = lambda done, total: None,
    check: Callable[[Path], None] = lambda path: None,
) -> None:
    """`check` raises SightcheckError if what came is not the file wanted."""
    from filelock import FileLock

    partial = download.path.with_name(download.path.name + ".part")
    lock = partial.with_suffix(".lock")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            if not download.path.is_file():  # another run may have fetched it meanwhile
                _receive(download, partial, progress)
                _finish(download, partial, check)
        lock.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(download.path, error) from error


def _address(url: str) -> str:
    mirror = os.environ.get("SIGHTCHECK_MIRROR")
    if mirror and not mirror.startswith(("http://", "https://")):
        raise SightcheckError("SIGHTCHECK_MIRROR is no address. Begin it with https:// or http://.")
    parts = urlsplit(url)
    return f"{mirror.rstrip('/')}/{parts.netloc}{parts.path}" if mirror else url


def _receive(download: Download, partial: Path, progress: Progress) -> None:
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError

    url = _address(download.url)
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            return _continue(url, partial, progress)
        except HTTPError as error:
            cause = f"HTTP {error.code}"
            if error.code == 416:  # what is on disk is no start of this file
                partial.unlink(missing_ok=True)
            elif error.code < 500 and error.code not in _BUSY:
                break
        except URLError as error:
            cause = str(error.reason)
            if not isinstance(error.reason, ConnectionResetError):  # no way there: say so at once
                break
        except (HTTPException, ConnectionError, TimeoutError) as error:
            cause = f"the connection broke: {error!r}"
    raise SightcheckError(f"Cannot download {url} ({cause}). {download.by_hand()}, or try again.")


def _continue(url: str, partial: Path, progress: Progress) -> None:
    from urllib.request import Request, urlopen

    done = partial.stat().st_size if partial.exists() else 0
    headers = {"User-Agent": "sightcheck"} | ({"Range": f"bytes={done}-"} if done else {})
    with urlopen(Request(url, headers=headers), timeout=_TIMEOUT) as response:
        if response.status != 206:
            done = 0
        total = None if response.length is None else done + response.length
        with partial.open("ab" if done else "wb") as file:
            while block := response.read1(1 << 18):
                done += file.write(block)
                if max(done, total or 0) > limits.FILE_BYTES:
                    raise too_large(partial, "its size in bytes", limits.FILE_BYTES)
                progress(done, total)
    if total is not None and done < total:
        raise ConnectionError(f"{done:,} of {total:,} bytes came")


def _finish(download: Download, partial: Path, check: Callable[[Path], None]) -> None:
    try:
        check(partial)
        if download.checksum:
            algorithm, _, wanted = download.checksum.partition(":")
            if (got := file_digest(partial, algorithm)) != wanted:
                raise SightcheckError(
                    f"{download.url} has the {algorithm} {got}, not {wanted}, and was discarded. "
                    "Try again; if the source has changed, download it and name it with --data."
                )
        if download.member:
            _unpack(download, download.member, partial)
        else:
            partial.replace(download.path)
    except SightcheckError:
        partial.unlink()
        raise
    partial.unlink(missing_ok=True)


def _unpack(download: Download, member: str, archive: Path) -> None:
    # One named member goes to a path of our choosing, so no name in the archive picks a place.
    try:
        with zipfile.ZipFile(archive) as zipped:
            if zipped.getinfo(member).file_size > limits.UNPACKED_BYTES:
                raise too_large(archive, "its unpacked size in bytes", limits.UNPACKED_BYTES)
            with zipped.open(member) as packed, replacing(download.path) as file:
                shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, KeyError) as error:
        raise SightcheckError(
            f"{download.url} is not the zip expected ({error}). {download.by_hand()}."
        ) from error
