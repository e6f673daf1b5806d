"""EmoTrans's metrics, by task, and why one may be missing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sightcheck.core.benchmark import Mark
from sightcheck.core.metric import SHARE, Metric, Sums, Values, mean, ratio
from sightcheck.metrics.text import corpus_bleu
from sightcheck.reading.emotions import LABELS

_AVERAGED = ("ECD", "ESI", "NEP")
# By the last word of a count, those that reach it when all is right.
_AT_BEST = {
    "questions": ("{}_right",),
    "people": ("{}_people_right",),
    "true": ("{}_hit", "{}_given"),
}


def by_task(sentence_bleu: bool = False) -> dict[str, list[Metric]]:
    return {
        "ECD": [*_accuracies("ecd"), Metric("change_point_f1", _change_point_f1, SHARE)],
        "ESI": [*_accuracies("esi"), *_f1_scores("esi")],
        "NEP": [*_accuracies("nep"), *_f1_scores("nep")],
        "ERC": [*_accuracies("erc"), *_f1_scores("erc")],
        "ETR": [
            mean("bertscore", "bertscore", "etr_people", SHARE),
            mean("rouge_l", "rouge_l", "etr_people", SHARE),
            mean("bleu4", "bleu4", "etr_people", SHARE)
            if sentence_bleu
            else Metric("bleu4", corpus_bleu, SHARE),
            mean("llm_score", "llm_score", "judged", (1.0, 5.0)),
        ],
    }


def average(sums: Sums) -> Values:
    ecd, esi, nep = (
        ratio(sums[f"{task}_right"], sums[f"{task}_questions"])
        for task in map(str.lower, _AVERAGED)
    )
    return 100 * (ecd + esi + nep) / 3


def at_best(counts: Mapping[str, float]) -> dict[str, float]:
    """An answer's counts, had it been wholly right."""
    best: dict[str, float] = {}
    for name, count in counts.items():
        stem, _, kind = name.rpartition("_")
        best |= {mended.format(stem): count for mended in _AT_BEST.get(kind, ())}
    if people := counts.get("etr_people"):
        best |= dict.fromkeys(("bertscore", "rouge_l", "bleu4"), people)
        best |= {"llm_score": 5 * counts["judged"]} if "judged" in counts else {}
    return best


def skipped(
    marks: Sequence[Mark], present: Collection[str], chosen: Collection[str]
) -> dict[str, str]:
    reasons = {}
    if not any(mark.counts.get("times_true") for mark in marks):
        reasons["change_point_f1"] = "the data has no change times"
    elif not any(mark.counts.get("times_predicted") for mark in marks):
        reasons["change_point_f1"] = "no answer gives a time"
    for task, metrics in by_task().items():
        if task not in (*present, "ERC"):
            why = f"no {task} question was answered" if task in chosen else f"--tasks omits {task}"
            reasons |= {metric.name: why for metric in metrics}
    if any(task not in present for task in _AVERAGED):
        reasons["avg"] = "needs ECD, ESI and NEP"
    return reasons


def omitted(present: Collection[str]) -> list[str]:
    """ERC is not one of EmoTrans's tasks, so its absence needs no excuse."""
    return [] if "ERC" in present else [metric.name for metric in by_task()["ERC"]]


def _accuracies(task: str) -> list[Metric]:
    baseline = mean(f"{task}_baseline", f"{task}_majority_right", f"{task}_questions")
    return [
        mean(task, f"{task}_right", f"{task}_questions"),
        replace(baseline, better="neither", sliced=False),
        mean(f"{task}_per_person", f"{task}_people_right", f"{task}_people"),
    ]


def _f1_scores(task: str) -> list[Metric]:
    return [
        Metric(f"{task}_{kind}_f1", partial(_f1, task, kind == "weighted"), sliced=False)
        for kind in ("macro", "weighted")
    ]


def _f1(task: str, weighted: bool, sums: Sums) -> Values:
    """As in scikit-learn, the macro mean is over the labels that are true or given somewhere."""
    true, given, hit = (
        np.array([sums[f"{task}_{label}_{count}"] for label in LABELS])
        for count in ("true", "given", "hit")
    )
    weights = true if weighted else 1.0 * (true + given > 0)
    each = np.nan_to_num(ratio(2 * hit, true + given))
    return 100 * ratio((weights * each).sum(axis=0), weights.sum(axis=0))


def _change_point_f1(sums: Sums) -> Values:
    return ratio(2 * sums["times_matched"], sums["times_true"] + sums["times_predicted"])
