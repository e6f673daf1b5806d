"""Where captions hallucinate: which words, which objects, and how far in."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sightcheck.core.result import Estimate, Outcome, Result
from sightcheck.report.html.plots import Plot, PlotLine, Results, most_often, on_one_axis

_PARTS = 10


class MarkedWords(NamedTuple):
    start: int
    end: int
    name: str
    true: bool


def marked(outcome: Outcome) -> tuple[str, list[MarkedWords]] | None:
    """The text that was read and the objects it names, if the benchmark recorded them."""
    text, listed = outcome.detail.get("text", outcome.response), outcome.detail.get("mentions")
    if not isinstance(text, str) or not isinstance(listed, list):
        return None
    mentions = []
    for entry in listed:
        match entry:
            case [int(start), int(end), str(name), bool(true)] if 0 <= start <= end <= len(text):
                mentions.append(MarkedWords(start, end, name, true))
            case _:
                return None  # a third party's own use of the name
    return text, sorted(mentions)


def caption_plots(results: Results) -> tuple[list[Plot], list[Plot]]:
    """For each run, its most hallucinated objects; and its hallucination by position."""
    captions = {run: _captions(result) for run, result in results.items()}
    return (
        on_one_axis({run: _objects(run, found) for run, found in captions.items()}),
        on_one_axis({run: _positions(run, found) for run, found in captions.items()}),
    )


Captions = Sequence[tuple[str, Sequence[MarkedWords]]]


def _captions(result: Result) -> Captions:
    return [caption for outcome in result.items if (caption := marked(outcome))]


def _objects(run: int, captions: Captions) -> list[PlotLine]:
    named: Counter[str] = Counter()
    false: Counter[str] = Counter()
    for _, mentions in captions:
        named.update({mention.name for mention in mentions})
        false.update({mention.name for mention in mentions if not mention.true})
    return most_often(run, false, named)


def _positions(run: int, captions: Captions) -> list[PlotLine]:
    named: Counter[int] = Counter()
    false: Counter[int] = Counter()
    for text, mentions in captions:
        for mention in mentions:
            part = min(_PARTS * mention.start // max(len(text), 1), _PARTS - 1)
            named[part] += 1
            false[part] += not mention.true
    rows = []
    for part in range(_PARTS if false.total() else 0):
        share = 100 * false[part] / named[part] if named[part] else None
        label = f"{100 * part // _PARTS}–{100 * (part + 1) // _PARTS}%"
        text = "-" if share is None else f"{share:.1f}%"
        rows.append(PlotLine(label, run, Estimate(share), text, f"of {named[part]:,}"))
    return rows
