"""The data folder: what belongs in it, where each file comes from, and fetching what it lacks."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path

from sightcheck.core.download import Download
from sightcheck.core.errors import MediaError, SightcheckError, log
from sightcheck.core.hashing import file_digest
from sightcheck.core.media import ImageFile
from sightcheck.core.settings import expand
from sightcheck.files.download import fetch, is_offline
from sightcheck.files.progress import progress

_OPENCOMPASS = "https://opencompass.openxlab.space/utils"
# The bucket behind images.cocodataset.org, whose own name has no valid certificate.
_COCO = "https://s3.amazonaws.com/images.cocodataset.org"

_PARALLEL_IMAGES = 8


def data_folder() -> Path:
    if chosen := os.environ.get("SIGHTCHECK_DATA"):
        return expand(chosen).absolute()
    from platformdirs import user_cache_path

    return user_cache_path("sightcheck")


def coco_folders() -> list[Path]:
    """The user's own COCO folder, if they have named one, and ours."""
    own = os.environ.get("SIGHTCHECK_COCO")
    return [*([expand(own)] if own else []), data_folder() / "coco"]


def coco_name(number: int) -> str:
    return f"COCO_val2014_{number:012}.jpg"


def coco_image(number: int) -> Path:
    return data_folder() / "coco" / "val2014" / coco_name(number)


def coco_captions() -> Download:
    """val2014's captions, which are the smallest list of its images."""
    member = "annotations/captions_val2014.json"
    paths = [folder / member for folder in coco_folders()]
    path = next((path for path in paths if path.is_file()), paths[-1])
    return Download(f"{_COCO}/annotations/annotations_trainval2014.zip", path, member=member)


def github(repository: str, commit: str, file: str, path: str, sha256: str | None) -> Download:
    """A file at a fixed commit, to be kept at `path` in the data folder."""
    url = f"https://raw.githubusercontent.com/{repository}/{commit}/{file}"
    return Download(url, data_folder() / path, sha256 and f"sha256:{sha256}")


def hugging_face(dataset: str, revision: str, file: str, sha256: str | None = None) -> Download:
    url = f"https://huggingface.co/datasets/{dataset}/resolve/{revision}/{file}"
    return Download(url, data_folder() / "hub" / dataset / file, sha256 and f"sha256:{sha256}")


def vlmevalkit_table(place: str, md5: str, *others: Download) -> Download:
    """One of VLMEvalKit's TSV files; its own copy, if LMUData has one."""
    name = place.rpartition("/")[2]
    theirs = Path(os.environ.get("LMUData") or Path.home() / "LMUData") / name  # noqa: SIM112
    path = theirs if theirs.is_file() else data_folder() / "tables" / name
    return Download(f"{_OPENCOMPASS}/{place}", path, f"md5:{md5}", others=others)


def at_hand(download: Download) -> Sequence[Download]:
    """The download, or the files that stand in for it if only those are there."""
    stood_in = download.others and all(other.path.is_file() for other in download.others)
    return download.others if stood_in and not download.path.is_file() else [download]


def is_changed(download: Download) -> bool:
    """Whether the file is there, and is not the published one."""
    if not download.checksum or download.member or not download.path.is_file():
        return False  # a member's checksum is that of its archive
    algorithm, _, wanted = download.checksum.partition(":")
    status = download.path.stat()
    return _digest(download.path, algorithm, (status.st_size, status.st_mtime_ns)) != wanted


@lru_cache
def _digest(path: Path, algorithm: str, state: tuple[int, int]) -> str:
    """Kept while the file's `state` holds, so that a study hashes a large table once."""
    return file_digest(path, algorithm)


def locate(benchmark: str) -> Path:
    """The folder of a benchmark whose data the user must download."""
    folder = data_folder() / benchmark
    if not folder.is_dir():
        raise SightcheckError(
            f"There is no {benchmark} data in {folder}, and sightcheck cannot fetch it. "
            "Put it there, or name it with --data."
        )
    return folder


def obtain(*downloads: Download) -> list[Path]:
    """The files' paths, once any that are absent have been fetched."""
    wanted = [found for download in downloads for found in at_hand(download)]
    _need_network([d for d in wanted if not d.path.is_file()], "name your own with --data")
    return [path for download in wanted for path in _obtain(download)]


def _obtain(download: Download) -> list[Path]:
    if not download.path.is_file():
        log.info("Fetching %s to %s", download.url, download.path)
        try:
            _fetch_with_bar(download)
        except SightcheckError as error:
            if not download.others:
                raise
            log.warning("%s Trying another source.", error)
            return obtain(*download.others)
    elif is_changed(download):
        cause = f"{download.path} does not have the checksum of {download.url}"
        if download.path.is_relative_to(data_folder()):
            raise SightcheckError(
                f"{cause}, so it is damaged or was changed. Delete it to have it fetched again. "
                "To use a file of your own, name it, as with --data."
            )
        log.warning("%s, so it is scored as your own data.", cause)  # it is another tool's
    return [download.path]


def obtain_images(images: Iterable[ImageFile]) -> None:
    """Fetch the absent ones that have an address, or belong in our COCO folder."""
    coco = coco_image(0).parent
    urls = {
        image.path: image.url or f"{_COCO}/val2014/{image.path.name}"
        for image in images
        if image.url or image.path.parent == coco
    }
    absent = [Download(url, path) for path, url in sorted(urls.items()) if not path.is_file()]
    if not absent:
        return
    _need_network(absent, "name their folder with --images")
    log.info("Fetching %d images to %s", len(absent), absent[0].path.parent)
    with (
        ThreadPoolExecutor(_PARALLEL_IMAGES) as pool,
        progress("Fetching", len(absent), "images") as advance,
    ):
        for _ in pool.map(partial(fetch, check=_is_image), absent):
            advance(1)


def _is_image(path: Path) -> None:
    from sightcheck.files.images import check_image

    try:
        check_image(path)
    except MediaError as error:
        raise SightcheckError(
            f"What came for {path.stem} is no image, and was discarded. Check the connection for "
            "a proxy or a login page, and try again."
        ) from error


def _need_network(absent: Sequence[Download], otherwise: str) -> None:
    if absent and is_offline():
        lines = [f"  {download.by_hand()}" for download in absent[:3]]
        lines += [f"  and {len(absent) - 3:,} more like these"] if len(absent) > 3 else []
        ways = f"Run `sightcheck data fetch` while online, or {otherwise}, or by hand:"
        raise SightcheckError("\n".join([f"Data is missing. {ways}", *lines]))


def _fetch_with_bar(download: Download) -> None:
    with ExitStack() as stack:
        advance, shown = None, 0

        def show(done: int, total: int | None) -> None:
            nonlocal advance, shown
            if advance is None:  # the size is known only once the server answers
                bar = progress(download.path.name, (total or 0) // 1000, "kB")
                advance = stack.enter_context(bar)
            advance(done // 1000 - shown)
            shown = done // 1000

        fetch(download, show)
