"""AMBER's first half: the objects that a description names, against the image's."""

from collections.abc import Sequence
from functools import lru_cache

from sightcheck.core.benchmark import Answer, Item, Mark
from sightcheck.core.detail import Detail
from sightcheck.core.metric import UNBOUNDED, Metric, mean
from sightcheck.reading.clean import visible
from sightcheck.reading.credits import Scene, credit, credit_as_published
from sightcheck.reading.language import is_english
from sightcheck.reading.objects import ObjectReader
from sightcheck.reading.published_objects import NounReader

METRICS: Sequence[Metric] = [
    Metric(metric.name, metric.formula, metric.bounds, metric.better, sliced=False)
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
    text = answer.text if vectors else visible(answer.text)
    mentions = _reader(item.extra["words"], bool(vectors)).mentions(text)
    words = [mention.name for mention in mentions]
    scene = Scene(item.truth, item.extra["targets"], item.extra["related"], item.extra["safe"])
    found = credit_as_published(words, scene, vectors) if vectors else credit(words, scene)
    silent = not text.strip()
    if not vectors and (not is_english(text) or (silent and answer.finish == "cut_off")):
        return Mark("unparsed", counts={"objects": found.objects})  # neither clean nor false
    counts = {
        "captions": 1,
        "false_captions": int(not all(found.true)),
        "mentions": len(mentions),
        "false_mentions": found.true.count(False),
        "objects": found.objects,
        "objects_named": len(found.covered),
        "targets": found.targets,
        "targets_named": len(found.tempted),
        "words": len(text.split()),
    }
    if silent:
        return Mark("unparsed", counts=counts)
    judged = zip(mentions, found.true, strict=True)
    detail = Detail(mentions=[[m.start, m.end, m.name, true] for m, true in judged])
    if text != answer.text:
        detail["text"] = text
    return Mark("ok", words, all(found.true), counts, detail)


@lru_cache(maxsize=2)
def _reader(words: str, published: bool) -> ObjectReader | NounReader:
    listed = words.split(",")
    return NounReader(listed) if published else ObjectReader(dict.fromkeys(listed, ()))
