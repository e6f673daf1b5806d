"""Controls: what a model is shown in place of each item's image or clip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Benchmark, Item
from sightcheck.core.errors import unknown
from sightcheck.core.hashing import digest, file_digest
from sightcheck.core.media import ClipFile, ImageFile

_SHARE_OF_YESES = ("recall", "yes_ratio")
_OUTLINED = "recall on yes/no questions about objects that the annotations outline"
NEEDS = {
    "no-image": "images or clips",
    "shuffled": "two images or clips, or more",
    "masked": _OUTLINED,
    "masked-box": _OUTLINED,
    "still": "clips",
    "reversed": "clips",
}


@dataclass(frozen=True)
class Control:
    name: str
    shown: Mapping[str, ImageFile | ClipFile | None]  # by item; other items are not asked
    notes: Sequence[str] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)  # metrics, with the reason


def controlled(
    name: str, benchmark: Benchmark[Any], items: Sequence[Item], annotations: Path | None
) -> list[Control]:
    """The control, and its twin if it has one. Nothing where the items lack what it `NEEDS`."""
    if name not in NEEDS:
        raise unknown("control", name, NEEDS)
    media = {item.id: item.medium for item in items}
    if name.startswith("masked"):
        found = _masked(name, benchmark, items, annotations)
    elif name == "shuffled":
        found = [Control(name, _shuffled(media, benchmark.setup.seed))]
    elif name == "no-image":
        found = [Control(name, dict.fromkeys(media))]
    else:
        clips = {k: replace(m, edit=name) for k, m in media.items() if isinstance(m, ClipFile)}
        found = [Control(name, clips)]
    return [c for c in found if any(medium != media[key] for key, medium in c.shown.items())]


def _masked(
    name: str, benchmark: Benchmark[Any], items: Sequence[Item], annotations: Path | None
) -> list[Control]:
    from sightcheck.controls.masks import masks

    metrics = [metric.name for metric in benchmark.metrics()]
    if not set(_SHARE_OF_YESES) <= set(metrics):
        return []
    why = "only the questions about an object that is there are asked."
    skipped = {metric: why for metric in metrics if metric not in _SHARE_OF_YESES}
    inside, outside, notes = masks(benchmark, items, annotations, boxes=name == "masked-box")
    twin = f"{name}-elsewhere"
    return [Control(name, inside, notes, skipped), Control(twin, outside, notes, skipped)]


def _shuffled(
    media: Mapping[str, ImageFile | ClipFile | None], seed: int
) -> dict[str, ImageFile | ClipFile | None]:
    """Each file gives way to the next in a random ring, so its questions still share one."""
    files = {medium.path: medium for medium in media.values() if medium}
    # By content, since one image may lie under two names. A dry run may not have the files yet.
    content = {path: file_digest(path) if path.is_file() else str(path) for path in files}
    by_content = {content[path]: medium for path, medium in files.items()}
    ring = sorted(by_content, key=lambda key: digest(seed, key))
    if len(ring) < 2:
        return {}
    following = dict(zip(ring, [*ring[1:], ring[0]], strict=True))

    def swapped(own: ImageFile | ClipFile) -> ImageFile | ClipFile:
        other = by_content[following[content[own.path]]]
        if isinstance(own, ClipFile) and isinstance(other, ClipFile):
            return replace(other, until=own.until)
        return other

    return {key: medium and swapped(medium) for key, medium in media.items()}
