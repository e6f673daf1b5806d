"""What POPE and MME share: yes/no labels, and the choice of a reader."""

from collections.abc import Callable, Mapping
from typing import Any

from sightcheck.core.benchmark import DEFAULT_PROTOCOL, Answer, Item
from sightcheck.files.rows import Row, as_text
from sightcheck.reading.yes_no import read_yes_no

Rule = Callable[[str], str | None]

_LABELS = {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"}


def yes_or_no(row: Row, label: Any) -> str:
    if label is None:
        raise row.lacks("label")
    if (known := _LABELS.get(as_text(label).strip().rstrip(".").lower())) is None:
        raise row.error(f"its label is {label!r}. Make it yes or no.")
    return known


def read(protocol: str, rules: Mapping[str, Rule], item: Item, answer: Answer) -> str | None:
    if answer.finish == "refused":  # some published rules would take its silence for a yes
        return None
    if protocol == DEFAULT_PROTOCOL:
        return read_yes_no(answer.text, item.question)
    return rules[protocol](answer.text)
