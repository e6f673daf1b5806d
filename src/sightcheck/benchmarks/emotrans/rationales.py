"""Marks for ETR: each person's rationale against its reference."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from sightcheck.benchmarks.emotrans import prompts
from sightcheck.core.benchmark import Item, Mark, Marking
from sightcheck.core.detail import Detail
from sightcheck.core.errors import MissingExtra
from sightcheck.core.judging import Judge, Verdict
from sightcheck.metrics import text
from sightcheck.metrics.bertscore import BertScorer, EncoderUnavailable

Pair = tuple[str, str]  # the model's rationale, empty if it gave none, and the reference
Counts = Sequence[Mapping[str, float]]  # one per pair
T = TypeVar("T")

_NOTHING_SAID = Verdict({"score": 1, "reason": "No rationale was given, so no judge was asked."})


def mark(
    read: Sequence[tuple[Item, Mapping[str, str]]],
    scorer: BertScorer | None,
    judge: Judge | None,
    sentence_bleu: bool,
) -> Marking:
    pairs = [(said.get(who, ""), true) for item, said in read for who, true in item.truth.items()]
    measures = _overlaps(pairs, sentence_bleu)
    if scorer:
        measures["bertscore"] = lambda: [
            {"bertscore": found.f1, "truncated": found.truncated} for found in scorer.score(pairs)
        ]
    measured, skipped = _attempt(measures)
    counts: list[dict[str, float]] = [{"etr_people": 1} for _ in pairs]
    for measure in measured:
        counts = [{**ours, **more} for ours, more in zip(counts, measure, strict=True)]
    if scorer is None:
        skipped["bertscore"] = "turned off with bertscore_model=none"
    if judge is None:
        skipped["llm_score"] = "needs --judge"
    notes = []
    if truncated := sum(count.get("truncated", 0) for count in counts):
        notes.append(f"BERTScore saw only the start of {truncated:,} over-long texts.")
    if "bleu4" not in skipped and (short := sum(map(_is_short, pairs))):
        notes.append(
            f"{short:,} of {len(pairs):,} rationales or their references have fewer than four "
            "words, too few for BLEU-4: even a perfect answer has no four-word match."
        )

    in_order = iter(zip(counts, _verdicts(pairs, judge), strict=True))
    marks = [_mark(item, said, [next(in_order) for _ in item.truth]) for item, said in read]
    return Marking(marks, skipped, notes)


def unavailable(scorer: BertScorer | None, sentence_bleu: bool) -> dict[str, str]:
    """The metrics that `mark` would have to skip, found without loading any weights."""
    trials: dict[str, Callable[[], object]] = {**_overlaps([("trial", "trial")], sentence_bleu)}
    if scorer:
        trials["bertscore"] = scorer.config
    return _attempt(trials)[1]


def _is_short(pair: Pair) -> bool:
    return any(said and len(text.words(said)) < 4 for said in pair)


def _overlaps(pairs: Sequence[Pair], sentence_bleu: bool) -> dict[str, Callable[[], Counts]]:
    return {
        "rouge_l": lambda: [{"rouge_l": text.rouge_l(*pair)} for pair in pairs],
        "bleu4": lambda: [
            {"bleu4": text.sentence_bleu(*pair)} if sentence_bleu else text.bleu_counts(*pair)
            for pair in pairs
        ],
    }


def _attempt(measures: Mapping[str, Callable[[], T]]) -> tuple[list[T], dict[str, str]]:
    """The results of the measures that can be taken, and why each of the others cannot."""
    results, skipped = [], {}
    for name, measure in measures.items():
        try:
            results.append(measure())
        except (MissingExtra, EncoderUnavailable) as error:
            skipped[name] = str(error)
    return results, skipped


def _verdicts(pairs: Sequence[Pair], judge: Judge | None) -> Sequence[Verdict | None]:
    if judge is None:
        return [None] * len(pairs)
    decided = iter(
        judge.decide([prompts.judge_request(true, said) for said, true in pairs if said])
    )
    return [next(decided) if said else _NOTHING_SAID for said, _ in pairs]


def _mark(
    item: Item,
    said: Mapping[str, str],
    scored: Sequence[tuple[Mapping[str, float], Verdict | None]],
) -> Mark:
    counts: Counter[str] = Counter()
    for own, _ in scored:
        counts.update(own)
    parsed = dict(said) if len(said) == len(item.truth) else None
    detail = Detail(task="ETR", people=item.extra["people"], read=dict(said))
    verdicts = {who: found for who, (_, found) in zip(item.truth, scored, strict=True) if found}
    if verdicts:
        detail["verdicts"] = [{"person": who, **found.shown()} for who, found in verdicts.items()]
        if failed := [found for found in verdicts.values() if found.value is None]:
            error = failed[0].error or "the judge gave no verdict"
            return Mark("failed", parsed, None, dict(counts), detail, error)
        counts["judged"] = len(verdicts)
        counts["llm_score"] = sum(
            found.value["score"] for found in verdicts.values() if found.value
        )
    return Mark("ok" if parsed else "unparsed", parsed, None, dict(counts), detail)
