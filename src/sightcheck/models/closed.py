"""Replies to closed questions: whether one keeps to its form, and how likely each label is."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_TYPES = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}


def label_named(text: str, labels: Sequence[str]) -> str | None:
    """The label that `text` is, whatever its case and the marks around it."""
    if text in labels:
        return text
    return next((label for label in labels if _bare(label) == _bare(text)), None)


def shares(weights: Iterable[tuple[str | None, float]], labels: Sequence[str]) -> dict[str, float]:
    """Each label's share of the weight that labels have. Empty if they have none."""
    sums = dict.fromkeys(labels, 0.0)
    for label, weight in weights:
        if label is not None:
            sums[label] += weight
    total = sum(sums.values())
    return {label: weight / total for label, weight in sums.items()} if total else {}


def label_begun(token: str, labels: Sequence[str]) -> str | None:
    """The label that a token is, or else the only one that it can begin."""
    begun = [label for label in labels if _bare(token) and _bare(label).startswith(_bare(token))]
    return label_named(token, labels) or (begun[0] if len(begun) == 1 else None)


def follows(text: str, schema: Mapping[str, Any]) -> bool:
    """Whether `text` is JSON with the types, choices and fields that `schema` asks for."""
    try:
        return _follows(json.loads(text), schema)
    except (ValueError, RecursionError):
        return False


def _follows(value: Any, schema: Mapping[str, Any]) -> bool:
    kinds = schema.get("type", [*_TYPES])
    if not any(type(value) in _TYPES[k] for k in ([kinds] if isinstance(kinds, str) else kinds)):
        return False
    if value not in schema.get("enum", [schema.get("const", value)]):
        return False
    if isinstance(value, list):
        return all(_follows(item, schema.get("items", {})) for item in value)
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        return (
            value.keys() >= set(schema.get("required", ()))
            and (schema.get("additionalProperties", True) or value.keys() <= fields.keys())
            and all(_follows(value[name], fields[name]) for name in value.keys() & fields.keys())
        )
    return True


def _bare(text: str) -> str:
    return re.sub(r"^[\W_]+|[\W_]+$", "", text).casefold()
