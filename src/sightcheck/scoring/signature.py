"""A line that says what a score is a score of, short enough for a footnote."""

from collections.abc import Mapping
from typing import Any

from sightcheck.core.benchmark import Answer, Benchmark, Dataset
from sightcheck.core.hashing import digest
from sightcheck.core.questions import gist
from sightcheck.core.version import __version__


def scoring_parts(benchmark: Benchmark[Any], judge: Mapping[str, str]) -> dict[str, str]:
    """How answers were scored. Runs can be compared only where these agree."""
    protocol = f"{benchmark.protocol}.{benchmark.rules.version}"
    judged = {**judge, "rubric": digest(benchmark.rubric())[:6]} if judge else {"judge": "none"}
    return {"protocol": protocol, **benchmark.variant(), **judged}


def signature(
    name: str, dataset: Dataset, answers: Mapping[str, Answer], scoring: Mapping[str, str]
) -> str:
    content = digest(sorted((i.id, gist(i.question), repr(i.truth)) for i in dataset.items))
    templates = {
        prompt.replace(item.question, "").strip()
        for item in dataset.items
        if item.id in answers and (prompt := answers[item.id].prompt)
    }
    ways = sorted({str(way) for a in answers.values() if (way := a.record.get("answer_by"))})
    parts = {
        "data": "-".join(filter(None, [dataset.edition, content[:8]])),
        "prompt": digest(sorted(templates))[:6] if templates else "unknown",
        **({"by": "+".join(ways)} if ways else {}),
        **({"control": dataset.control} if dataset.control else {}),
        **scoring,
        "v": __version__,
    }
    if served := parts.pop("served", None):
        parts["judge"] = served
    return "|".join([name, *(f"{key}:{value}" for key, value in parts.items())])
