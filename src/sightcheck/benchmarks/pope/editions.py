"""POPE's published editions, known by their content."""

from collections.abc import Iterable, Mapping, Sequence

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.core.benchmark import Item
from sightcheck.core.hashing import digest
from sightcheck.core.questions import gist

OLDER = "the 8,910-question edition (LLaVA's)"
_NEWER = "the 9,000-question edition"
_OLDER_RANDOM = 2910  # questions

# The `fingerprint` of each split.
COCO = {
    "9000": ("8641c402", "3495570f", "fbf81328"),
    "8910": ("b6acd609", "3495570f", "fbf81328"),
}


def fingerprint(questions: Iterable[str]) -> str:
    """Of a split's questions, whatever their ids, order and instruction."""
    return digest(sorted(map(gist, questions)))[:8]


def recognise(items: Sequence[Item], editions: Mapping[str, Sequence[str]]) -> tuple[str, bool]:
    """The edition that the items are, if any; and whether all their splits are published ones."""
    splits: dict[str | None, list[str]] = {}
    for item in items:
        splits.setdefault(item.slices.get("split"), []).append(item.question)
    found = set(map(fingerprint, splits.values()))
    name = next((name for name, known in editions.items() if found == set(known)), "")
    return name, any(found <= set(known) for known in editions.values())


def hint(random: Sequence[AnswerRow], total: int) -> str:
    """The edition that answers seem to be to, given those of them in the random split."""
    asked = fingerprint(given.question or "" for given in random)
    if total == 5127:
        looks = "VLMEvalKit's 5,127 rows (POPE.tsv)"
    elif asked == COCO["9000"][0]:
        looks = _NEWER
    elif (
        asked == COCO["8910"][0]
        or is_older(random)
        or any("imange" in (g.question or "") for g in random)
    ):
        looks = OLDER
    else:
        return ""
    return f"They look like answers to {looks}: name those questions with --data."


def is_older(random: Sequence[AnswerRow]) -> bool:
    """With no questions, only their number and LLaVA's numbering tell the editions apart."""
    if not random or any(given.question for given in random):
        return False
    numbers = [int(given.id) for given in random if given.id and given.id.isdecimal()]
    llava = len(random) == _OLDER_RANDOM or min(numbers, default=0) > 10_000_000
    return llava and all(number % 10_000_000 <= _OLDER_RANDOM for number in numbers)
