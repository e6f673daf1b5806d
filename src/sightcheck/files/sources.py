"""The data folder: what belongs in it, where each file comes from, and fetching what it lacks."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from sightcheck.core.download import Download
from sightcheck.core.errors import MediaError, SightcheckError, log
from sightcheck.core.settings import expand
from sightcheck.files.download import fetch, is_offline
from sightcheck.files.progress import progress

_GITHUB = "https://raw.githubusercontent.com"
_POPE = f"{_GITHUB}/RUCAIBox/POPE/3df3ba1b110ecce25696989577fad583b67d4239/output/coco"
_CHAIR = f"{_GITHUB}/LisaAnne/Hallucination/6e4d33c4bedf6dfcd24c61bf527f40714717be47"
_PICKLE = f"{_GITHUB}/Maxlinn/CHAIR-metric-standalone/640c507166a86c07a4ea1777029ad369e2f4cc60"
_OPENCOMPASS = "https://opencompass.openxlab.space/utils"
# The bucket behind images.cocodataset.org, whose own name has no valid certificate.
_COCO = "https://s3.amazonaws.com/images.cocodataset.org"

_POPE_SHA256 = {
    "adversarial": "420b3407db1fa9f1187a805dca41cb7b97fd91504e6c2179706188c107fb8ef8",
    "popular": "72c1a8ad45d0c13514f5f22598261df41d3b533854d29682e924db50ed8aa753",
    "random": "ac25245170b975a5bdf9080b23fd431dfe6be458bc038259c1f4f09a6bef7994",
}
_PICKLE_SHA256 = "73ce11225febb97df38c5bfad60b3ff6cc25852e9df9a1330673155b4be851c3"
_SYNONYMS_SHA256 = "b685537b36fe21b791c87151b96a991ceb582edff19f3da204dcc7a7905502f2"
_TSV_MD5 = {
    "VLMEval/POPE.tsv": "c12f5acb142f2ef1f85a26ba2fbe41d5",
    "VLMEval/MME.tsv": "b36b43c3f09801f5d368627fb92187c3",
    "benchmarks/MMBench/MMBench_DEV_EN.tsv": "b6caf1133a01c6bb705cf753bb527ed8",
    "benchmarks/MMBench/MMBench_DEV_CN.tsv": "08b8fc3324a5ed74155350f57be69fbd",
    "benchmarks/MMBench/MMBench_DEV_EN_V11.tsv": "30c05be8f2f347a50be25aa067248184",
    "benchmarks/MMBench/MMBench_DEV_CN_V11.tsv": "593f9b5f6bea453d870a798b34ae4f37",
}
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


def pope_questions() -> list[Download]:
    names = {f"coco_pope_{split}.json": sha256 for split, sha256 in _POPE_SHA256.items()}
    folder = data_folder() / "pope"
    return [Download(f"{_POPE}/{n}", folder / n, f"sha256:{sha}") for n, sha in names.items()]


def chair_truth() -> Download:
    path = data_folder() / "chair" / "chair.pkl"
    return Download(f"{_PICKLE}/chair.pkl", path, f"sha256:{_PICKLE_SHA256}")


def chair_synonyms() -> Download:
    path = data_folder() / "chair" / "synonyms.txt"
    return Download(f"{_CHAIR}/data/synonyms.txt", path, f"sha256:{_SYNONYMS_SHA256}")


def vlmevalkit_table(name: str) -> Download:
    """One of VLMEvalKit's TSV files; its own copy, if LMUData has one."""
    place = next(place for place in _TSV_MD5 if place.endswith(f"/{name}"))
    theirs = Path(os.environ.get("LMUData") or Path.home() / "LMUData") / name  # noqa: SIM112
    path = theirs if theirs.is_file() else data_folder() / "tables" / name
    return Download(f"{_OPENCOMPASS}/{place}", path, f"md5:{_TSV_MD5[place]}")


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
    absent = [download for download in downloads if not download.path.is_file()]
    _need_network(absent, "name your own with --data")
    for download in absent:
        log.info("Fetching %s to %s", download.url, download.path)
        _fetch_with_bar(download)
    return [download.path for download in downloads]


def obtain_images(paths: Iterable[Path]) -> None:
    """Fetch those of these images that belong in our COCO folder and are not there."""
    folder = coco_image(0).parent
    absent = [
        Download(f"{_COCO}/val2014/{path.name}", path)
        for path in sorted(set(paths))
        if path.parent == folder and not path.is_file()
    ]
    if not absent:
        return
    _need_network(absent, "name a COCO folder with --images")
    log.info("Fetching %d COCO images to %s", len(absent), folder)
    with (
        ThreadPoolExecutor(_PARALLEL_IMAGES) as pool,
        progress("COCO val2014", len(absent), "images") as advance,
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
