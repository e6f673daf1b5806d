"""A sweep of prompts: each method is set against the baseline under the same prompt."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sightcheck.core.result import Comparison
from sightcheck.core.seeds import SeedGroup

_WORDING = re.compile(
    r"system|option\.(?:\w+\.)?(?:\w+[_-])?(?:prompt|instruction|template|preset)(?:[_-]\w+)?"
)


def by_prompt(groups: Sequence[SeedGroup]) -> list[list[SeedGroup]]:
    """The same methods, in order, under each prompt. One list, if the study is no such grid."""
    rows: dict[str, list[SeedGroup]] = {}
    for group in groups:
        rows.setdefault(_prompt(group), []).append(group)
    methods = [[_method(group) for group in row] for row in rows.values()]
    is_grid = "" not in rows and all(row == methods[0] for row in methods)
    return list(rows.values()) if is_grid else [list(groups)]


def across_prompts(
    comparisons: Sequence[Comparison], grid: Sequence[Sequence[SeedGroup]]
) -> list[Comparison]:
    """Each method's comparisons, with a note on whether its gain holds under every prompt."""
    found = {comparison.other: comparison for comparison in comparisons}
    notes: dict[str, str] = {}
    for method in list(zip(*grid, strict=True))[1:] if len(grid) > 1 else ():
        gains = {_prompt(g): g.name in found and found[g.name].verdict == "better" for g in method}
        first = _method(grid[0][0])
        own = [
            f"{key}={value}" for key, value in _method(method[0]).items() if first.get(key) != value
        ]
        note = _sentence(", ".join(own) or method[0].name, gains)
        notes |= {group.name: note for group in method}
    return [
        replace(c, notes=[*c.notes, notes[c.other]]) if c.other in notes else c for c in comparisons
    ]


def _sentence(name: str, gains: dict[str, bool]) -> str:
    lacking = [prompt for prompt, gained in gains.items() if not gained]
    if not lacking:
        return f"The gain of {name} holds under every prompt ({len(gains)} of {len(gains)})."
    if len(lacking) == len(gains):
        return f"There is no detectable gain of {name} under any of the {len(gains)} prompts."
    return (
        f"The gain of {name} holds under only {len(gains) - len(lacking)} of {len(gains)} "
        f"prompts: not under {'; '.join(lacking)}."
    )


def _prompt(group: SeedGroup) -> str:
    return ", ".join(f"{k}={v!r}" for k, v in group.condition.items() if _WORDING.fullmatch(k))


def _method(group: SeedGroup) -> dict[str, object]:
    return {key: value for key, value in group.condition.items() if not _WORDING.fullmatch(key)}
