"""Yes/no questions: their labels, readers, counts and metrics."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar, Literal

import numpy as np

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.kit import confidence
from sightcheck.benchmarks.kit.closed import Closed, S
from sightcheck.core.benchmark import Answer, Item
from sightcheck.core.detail import Detail
from sightcheck.core.metric import SHARE, Formula, Metric, Sums, Values, ratio
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Protocol
from sightcheck.core.questions import bare
from sightcheck.core.result import Difference, Outcome
from sightcheck.files.rows import Row, as_text
from sightcheck.reading import VERSION
from sightcheck.reading.yes_no import read_yes_no

INSTRUCTION = "Answer the question using a single word or phrase."

_LABELS = {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"}
_EXISTENCE = re.compile(r"(?:is|are) there (?:an? |any )?(.+?) in (?:the|this) ima\w+\?", re.I)
_ANY_NUMBER = (-np.inf, np.inf)
_z = np.vectorize(NormalDist().inv_cdf)


@dataclass(frozen=True)
class YesNoReader:
    read: Callable[[Answer, Item], str | None]
    unparsed: Literal["wrong", "no", "left out"] = "wrong"  # what the counts take it for


def script(
    rule: Callable[[str], str | None], unparsed: Literal["wrong", "no", "left out"] = "wrong"
) -> Protocol[YesNoReader]:
    """The protocol of a published script, which reads the answer's text alone."""
    return Protocol(YesNoReader(lambda answer, item: rule(answer.text), unparsed))


def _read(answer: Answer, item: Item) -> str | None:
    return read_yes_no(answer.text, item.question, cut_off=answer.finish == "cut_off")


OURS = {DEFAULT_PROTOCOL: Protocol(YesNoReader(_read), VERSION)}


class YesNo(Closed[S]):
    protocols: ClassVar[Mapping[str, Protocol[Any]]] = OURS
    positive = "yes"
    rules: Protocol[YesNoReader]

    def options(self, item: Item) -> Mapping[str, str]:
        return {"yes": "yes", "no": "no"}

    def read(self, item: Item, answer: Answer) -> str | None:
        return self.rules.reader.read(answer, item)

    def counts(self, item: Item, parsed: str | None) -> Mapping[str, float]:
        unparsed = None if parsed else self.rules.reader.unparsed
        if unparsed == "left out":
            return {}
        right, is_yes = parsed == item.truth, item.truth == "yes"
        return {
            **super().counts(item, parsed),
            "said_yes": int(parsed == "yes"),
            "tp": int(right and is_yes),
            "fp": int(not right and not is_yes and unparsed != "no"),
            "fn": int(not right and is_yes),
        }

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        if outcome.truth is None:
            return {}
        said = "yes" if right == (outcome.truth == "yes") else "no"
        return self.counts(Item(outcome.id, outcome.cluster, "", "", outcome.truth), said)

    def detail(self, item: Item) -> Detail:
        return {"object": name} if (name := self.object_asked(item)) else {}

    def object_asked(self, item: Item) -> str | None:
        return _object_in(item.question)

    @classmethod
    def full_detail(cls, outcome: Outcome) -> Mapping[str, Any]:
        name = _object_in(outcome.question)
        return {"object": name, **outcome.detail} if name else outcome.detail

    def blanks(self, item: Item) -> Mapping[str, str]:
        return {"question": bare(item.question)}

    def fits(self, given: AnswerRow, item: Item) -> bool:
        same_label = given.label is None or yes_or_no(given.row, given.label) == item.truth
        return same_label and super().fits(given, item)

    def explain(self, differences: Mapping[str, Difference]) -> str:
        name, primary = next(iter(differences.items()))
        verdict = {metric: found.verdict for metric, found in differences.items()}
        if primary.verdict not in ("better", "worse") or "criterion" not in verdict:
            return ""
        rose = primary.verdict == "better"
        lead = f"{name.replace('f1', 'F1')} {'rose' if rose else 'fell'}"
        false_rate = differences.get("false_yes_rate", primary)
        false_yeses = 0 if false_rate.unearned else false_rate.delta or 0
        if false_yeses and rose == (false_yeses > 0):
            lead += ", but so did false yeses"
        measure = "auroc" if "auroc" in verdict else "d_prime"
        seeing = {"better": "better", "worse": "worse"}.get(
            verdict[measure], "not detectably better"
        )
        leaning = {"lower": "more", "higher": "less"}.get(verdict["criterion"])
        bias = f", and says yes {leaning} readily" if leaning else ""
        return f"{lead}. The model is {seeing} at telling yes from no ({measure}){bias}."


def _object_in(question: str) -> str | None:
    asked = _EXISTENCE.fullmatch(bare(question))
    return asked[1].lower() if asked else None


def yes_or_no(row: Row, label: Any) -> str:
    if isinstance(label, list) and len(label) == 1:
        [label] = label
    if label is None:
        raise row.lacks("label")
    if (known := _LABELS.get(as_text(label).strip().rstrip(".").lower())) is None:
        raise row.error(f"its label is {label!r}. Make it yes or no.")
    return known


def f1(sums: Sums) -> Values:
    return ratio(2 * sums["tp"], 2 * sums["tp"] + sums["fp"] + sums["fn"])


def usual_metrics(over: Callable[[Formula], Formula] = lambda formula: formula) -> list[Metric]:
    """With yes as the positive class, from 0 to 1. `over` may average each over slices."""
    precision = over(lambda s: ratio(s["tp"], s["tp"] + s["fp"]))
    per_yes = over(lambda s: 1 / (s["tp"] + s["fp"]))  # the slice with the fewest matters most
    return [
        Metric("f1", over(f1), SHARE),
        Metric("accuracy", over(lambda s: ratio(s["right"], s["answers"])), SHARE),
        Metric("precision", precision, SHARE, size=lambda s: 1 / per_yes(s)),
        Metric("recall", over(lambda s: ratio(s["tp"], s["tp"] + s["fn"])), SHARE),
        Metric("yes_ratio", over(lambda s: ratio(s["said_yes"], s["answers"])), SHARE, "neither"),
    ]


def bias_metrics(
    over: Callable[[Formula], Formula] = lambda formula: formula, sliced: bool = True
) -> list[Metric]:
    """Those that tell seeing better from saying yes more often."""
    return [
        Metric("false_yes_rate", over(lambda s: ratio(*_false_yeses(s))), SHARE, "lower", sliced),
        Metric("d_prime", over(lambda s: _scores(s, -1)), _ANY_NUMBER, "higher", sliced),
        Metric("criterion", over(lambda s: -_scores(s, 1) / 2), _ANY_NUMBER, "neither", sliced),
        *confidence.metrics(auroc=True),
    ]


def _false_yeses(sums: Sums) -> tuple[Values, Values]:
    """Their number, and that of the questions whose label is no."""
    return sums["said_yes"] - sums["tp"], sums["answers"] - sums["tp"] - sums["fn"]


def _scores(sums: Sums, sign: int) -> Values:
    """z of the hit rate, plus or minus z of the false yes rate. Undefined with only one label."""
    rates = (sums["tp"], sums["tp"] + sums["fn"]), _false_yeses(sums)
    hits, false = (_z(np.clip((said + 0.5) / (asked + 1), 1e-9, 1 - 1e-9)) for said, asked in rates)
    return np.where((rates[0][1] > 0.1) & (rates[1][1] > 0.1), hits + sign * false, np.nan)
