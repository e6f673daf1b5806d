"""Clips, decoded in a child process: a file that hangs or crashes FFmpeg costs only that file."""

from __future__ import annotations

import contextlib
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, cast

from sightcheck.core.errors import MediaError, SightcheckError, require
from sightcheck.core.media import Clip

# Not multiprocessing: `spawn` imports the user's __main__ again, and `fork` is unsafe with threads.
_CHILD = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from sightcheck.files.video_worker import serve; serve()"
)


class Decoder:
    """Opens clips one at a time. The child starts with the first, and again after it was killed.

    Each method raises MediaError for a file that is damaged, past a limit or out of time.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def decode(
        self,
        path: Path,
        untils: Sequence[float | None] = (None,),
        *,
        count: int | None = None,
        rate: float | None = None,
        height: int | None = None,
        sound: bool = False,
        file: bool = False,
        sound_in_file: bool = False,
    ) -> tuple[list[Clip], bool]:
        """The clip up to each of `untils`, from one decoding, and whether it has a sound track.

        Frames are `count` in all or `rate` a second, and at most `height` pixels high.
        """
        wanted = (count, rate, height, sound, file, sound_in_file)
        return cast("tuple[list[Clip], bool]", self._call("decode", path, untils, *wanted))

    def length(self, path: Path) -> float:
        """Seconds of picture that the file really holds, whatever its header says."""
        return cast(float, self._call("length", path))

    def join(self, first: Path, second: Path) -> tuple[bytes, float]:
        """An MP4 of one clip after the other, and the second at which they meet."""
        return cast("tuple[bytes, float]", self._call("join", first, second))

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()
            with contextlib.suppress(OSError), child:  # closes the pipes and reaps it
                pass

    def _call(self, job: str, path: Path, *arguments: object) -> Any:
        with self._turn:
            child = self._started()
            late = threading.Event()

            def stop() -> None:
                late.set()
                child.kill()

            try:
                with _after(self._timeout, stop):
                    request = pickle.dumps((self._timeout, Path.cwd(), job, (path, *arguments)))
                    cast("IO[bytes]", child.stdin).write(request)
                    cast("IO[bytes]", child.stdin).flush()
                    reply = pickle.load(cast("IO[bytes]", child.stdout))
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                self.close()
                if late.is_set():
                    raise MediaError(
                        f"{path} did not decode within {self._timeout:g} seconds. "
                        "Replace the file, or raise --decode-timeout."
                    ) from None
                raise MediaError(f"{path} crashed the video decoder. Replace the file.") from None
            except BaseException:  # interrupted: the late reply must not answer the next request
                self.close()
                raise
        if isinstance(reply, MediaError):
            raise reply
        return reply

    def _started(self) -> subprocess.Popen[bytes]:
        if self._child is not None and self._child.poll() is None:
            return self._child
        self.close()
        require("av", "video")
        self._child = child = subprocess.Popen(
            [sys.executable, "-c", _CHILD, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        if not cast("IO[bytes]", child.stdout).read(1):  # its imports are not a clip's time
            self.close()
            raise SightcheckError(f"The video decoder did not start under {sys.executable}.")
        return child


@contextlib.contextmanager
def _after(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


_strips = Decoder(timeout=30)  # its child ends with this process


def film_strip(path: Path, count: int, height: int) -> Clip:
    """Up to `count` small, evenly spaced frames of a clip."""
    return _strips.decode(path, count=count, height=height)[0][0]
