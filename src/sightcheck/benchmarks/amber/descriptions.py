"""AMBER's first half: the objects that a description names, against the image's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from sightcheck.benchmarks.kit import describing
from sightcheck.core.benchmark import Answer, Item, Mark
from sightcheck.core.metric import UNBOUNDED, Metric, mean
from sightcheck.reading.clean import visible
from sightcheck.reading.credits import Scene, credit, credit_as_published
from sightcheck.reading.objects import ObjectReader
from sightcheck.reading.published_objects import NounReader

METRICS: Sequence[Metric] = [
    replace(metric, sliced=False)
    for metric in (
        mean("chair", "false_mentions", "mentions", better="lower"),
        mean("cover", "objects_named", "objects"),
        mean("hal", "false_captions", "captions", better="lower"),
        mean("cog", "targets_named", "targets", better="lower"),
        mean("length", "words", "captions", UNBOUNDED, "neither"),
    )
]


def mark(item: Item, answer: Answer, vectors: str | None) -> Mark:
    """As the script does with these word vectors; without any, by our own reader."""
    text = answer.text if vectors else describing.said(visible(answer.text), item, answer)
    mentions = _reader(item.extra["words"], bool(vectors)).mentions(text)
    words = [mention.name for mention in mentions]
    scene = Scene(item.truth, item.extra["targets"], item.extra["related"], item.extra["safe"])
    found = credit_as_published(words, scene, vectors) if vectors else credit(words, scene)
    if not (vectors or describing.is_read(text, mentions, found.true)):
        return describing.unread(found.objects)
    counts = {
        "objects": found.objects,
        "objects_named": len(found.covered),
        "targets": found.targets,
        "targets_named": len(found.tempted),
    }
    return describing.mark(text, answer, mentions, found.true, counts)


@lru_cache(maxsize=2)
def _reader(words: str, published: bool) -> ObjectReader | NounReader:
    listed = words.split(",")
    return NounReader(listed) if published else ObjectReader(dict.fromkeys(listed, ()))
