"""What is read of a description, and which descriptions are neither clean nor false."""

from collections.abc import Mapping, Sequence

from sightcheck.core.benchmark import Answer, Item, Mark
from sightcheck.core.detail import Detail
from sightcheck.reading.language import is_english, stray_words
from sightcheck.reading.objects import Mention
from sightcheck.reading.repeats import without_repeats
from sightcheck.reading.silence import describes_nothing


def said(text: str, item: Item, answer: Answer) -> str:
    """The visible `text` less its repeats and the prompt's echo; empty if it describes nothing."""
    text = without_repeats(text, f"{item.prompt}\n{answer.prompt or ''}")
    return "" if describes_nothing(text) else text


def is_read(text: str, mentions: Sequence[Mention], true: Sequence[bool]) -> bool:
    """A word in another script may name anything, so a text that has one is never clean."""
    if not (text and is_english(text)):
        return False
    known = {text[mention.start : mention.end] for mention in mentions}
    return not all(true) or known.issuperset(stray_words(text))


def unread(objects: int) -> Mark:
    """It costs recall, and has no part in the rates of hallucination."""
    return Mark("unparsed", counts={"objects": objects})


def mark(
    text: str,
    answer: Answer,
    mentions: Sequence[Mention],
    true: Sequence[bool],
    counts: Mapping[str, float],
) -> Mark:
    """The mark of a description whose `text` was read, with the benchmark's own `counts`."""
    counts = {
        "captions": 1,
        "false_captions": int(not all(true)),
        "mentions": len(mentions),
        "false_mentions": true.count(False),
        "words": len(text.split()),
        **counts,
    }
    if not text.strip():  # The published scripts count silence as clean.
        return Mark("unparsed", counts=counts)
    judged = zip(mentions, true, strict=True)
    detail = Detail(mentions=[[m.start, m.end, m.name, is_true] for m, is_true in judged])
    if text != answer.text:
        detail["text"] = text
    return Mark("ok", [mention.name for mention in mentions], all(true), counts, detail)
