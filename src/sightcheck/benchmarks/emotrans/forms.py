"""A question's answer as a schema, and as simple questions on one person and one moment each."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from sightcheck.benchmarks.emotrans import prompts
from sightcheck.core.benchmark import Item
from sightcheck.core.form import Form, Part
from sightcheck.reading.clean import visible
from sightcheck.reading.emotions import LABELS

_EMOTION = {"type": "string", "enum": [*LABELS]}
# The bounds keep a small model from spending all its tokens on digits.
_SECONDS = {"type": "number", "minimum": 0, "maximum": 3600, "multipleOf": 0.1}
_MOST_TIMES = 4

# What is asked about one person, by the moment.
_QUESTIONS = {
    "ECD": {"": "Does the emotion of {} change during the clip?"},
    "ESI": {
        "before": "Which emotion does {} show at the start of the clip?",
        "after": "Which emotion does {} show at the end of the clip?",
    },
    "ETR": {"": "Why does the emotion of {} change during the clip, or stay as it is?"},
    "NEP": {"": "The clip stops here. Which emotion will {} show next?"},
    "ERC": {"": "Which emotion does {} show?"},
}
_ADVICE = {
    "ECD": "Answer yes or no.",
    "ETR": "Answer in one or two sentences, from what happens in the clip.",
}
_ONE_WORD = f"Answer with one word: {', '.join(LABELS[:-1])} or {LABELS[-1]}."


def form(item: Item, lead: str) -> Form:
    """`lead` is the user's own wording, which goes before each part's question."""
    task, people = item.extra["task"], item.extra["people"]
    labels = tuple(label.capitalize() for label in options(task))
    parts = [
        Part(name, f"{lead}\n{question} {_ADVICE.get(task, _ONE_WORD)}".lstrip(), labels)
        for who in people
        for name, question in questions(item, who).items()
    ]
    schema = _object(dict.fromkeys(people, _schema(task))) if labels else None
    blanks = prompts.blanks(task, item.question, people)
    wording = blanks["reply"]
    if options(task) == LABELS:
        wording += f" Use only these emotions: {blanks['emotions']}."
    return Form(schema=schema, parts=parts, assemble=partial(assemble, item), wording=wording)


def options(task: str) -> tuple[str, ...]:
    """The labels of each part. A rationale has none."""
    return {"ECD": ("yes", "no"), "ETR": ()}.get(task, LABELS)


def questions(item: Item, who: str) -> dict[str, str]:
    """One person's parts, by name: "A", or "A before" and "A after"."""
    person = prompts.called(who, item.extra["people"])
    return {
        f"{who} {moment}".strip(): question.format(person)
        for moment, question in _QUESTIONS[item.extra["task"]].items()
    }


def truths(item: Item) -> dict[str, str]:
    """Each part's true label."""
    found: dict[str, str] = {}
    for who, truth in item.truth.items():
        label = ("no", "yes")[truth] if item.extra["task"] == "ECD" else truth
        labels = label if isinstance(label, list) else [label, label]
        found.update(zip(questions(item, who), labels, strict=False))
    return found


def assemble(item: Item, said: Mapping[str, str]) -> str:
    """The reply that the prompt asks for, from the parts'. It leaves out who lacks a part."""
    task, reply = item.extra["task"], dict[str, Any]()
    for who in item.extra["people"]:
        texts = [said.get(name, "") for name in questions(item, who)]
        if not all(texts):
            continue
        first = visible(texts[0]) if task == "ETR" else texts[0].lower()
        shapes = {"ECD": {"changed": int(first == "yes")}, "ESI": [text.lower() for text in texts]}
        reply[who] = shapes.get(task, first)
    return json.dumps(reply, ensure_ascii=False)


def _schema(task: str) -> Mapping[str, Any]:
    if task == "ECD":
        times = {"type": "array", "items": _SECONDS, "maxItems": _MOST_TIMES}
        return _object({"changed": {"type": "integer", "enum": [0, 1]}, "times": times})
    if task == "ESI":
        return {"type": "array", "items": _EMOTION, "minItems": 2, "maxItems": 2}
    return _EMOTION


def _object(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": [*fields],
        "additionalProperties": False,
    }
