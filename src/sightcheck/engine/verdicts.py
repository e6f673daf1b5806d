"""Checks a judge's reply against the schema it was asked to follow."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sightcheck.core.thought import without_thought

COPIED = "is copied from the prompt, and not your own"

_TEMPLATE = re.compile(r'\{"[^\n]*\}\Z')
_MOST_OBJECTS = 50
_TRIMMED = " .<>"


class InvalidVerdict(ValueError):
    """Its message finishes the sentence "The reply is not valid: ...", for the judge to read."""


def read_verdict(reply: str, schema: Mapping[str, Any], prompt: str = "") -> dict[str, Any]:
    text = without_thought(reply)
    fields: Mapping[str, Any] = schema["properties"]
    objects = list(_objects(text))
    if len(fields) == 1:  # one field leaves no doubt about what a bare value is
        values = [next(iter(o.values())) for o in objects if len(o) == 1] or [text.strip('" .\n')]
        objects = [o for o in objects if len(o) > 1] or [dict.fromkeys(fields, v) for v in values]
    meant = [found for found in objects if found.keys() & fields.keys()]
    if not meant:
        raise InvalidVerdict(f"it holds no JSON object with {', '.join(fields)}")
    copied = [_placeholder(found, fields, prompt) for found in meant]
    if all(copied):
        raise InvalidVerdict(f"{copied[0]} {COPIED}")
    meant = [found for found, copy in zip(meant, copied, strict=True) if not copy]
    verdicts = [{name: _value(name, o, field) for name, field in fields.items()} for o in meant]
    if any(verdict != verdicts[0] for verdict in verdicts):
        raise InvalidVerdict("it holds several different verdicts")
    return verdicts[0]


def without_template(prompt: str, schema: Mapping[str, Any]) -> str:
    """The prompt with the reply's fields named in words, which leaves nothing to copy."""
    return _TEMPLATE.sub(f"its keys are {', '.join(schema['properties'])}.", prompt)


def _placeholder(found: Mapping[str, Any], fields: Mapping[str, Any], prompt: str) -> str | None:
    """The field of free text that only repeats what the prompt's template has in its place."""
    for name, field in fields.items():
        shown = re.findall(rf'"{re.escape(name)}":\s*"([^"]*)"', prompt)[-1:]
        given = str(found.get(name, "")).strip(_TRIMMED).lower()
        if "enum" not in field and shown and given == shown[0].strip(_TRIMMED).lower():
            return name
    return None


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder, end = json.JSONDecoder(strict=False), 0
    for _, start in zip(range(_MOST_OBJECTS), re.finditer(r"\{", text), strict=False):
        if start.start() >= end:
            try:
                found, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield {key.strip().lower(): value for key, value in found.items()}


def _value(name: str, found: Mapping[str, Any], field: Mapping[str, Any]) -> Any:
    if "enum" not in field:
        return str(found.get(name, ""))
    given = str(found.get(name, "absent")).strip().removesuffix(".0")
    allowed = {str(choice).lower(): choice for choice in field["enum"]}
    if given.lower() not in allowed or found[name] is None:
        raise InvalidVerdict(
            f"{name} is {given[:30]}, not one of {', '.join(map(str, field['enum']))}"
        )
    return allowed[given.lower()]
