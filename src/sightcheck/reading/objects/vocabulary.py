"""A vocabulary as a tree of tokens, which holds every spelling and plural of every phrase."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from sightcheck.reading.objects.nouns import is_plural, names_in, plurals, singulars
from sightcheck.reading.objects.tokens import cut


class Condition(NamedTuple):
    """Where a word has a certain sense. coco.txt explains the kinds."""

    kind: str
    cues: frozenset[str]


@dataclass(slots=True)
class Phrase:
    """The tokens read so far: what they name, and the tokens that can follow."""

    complete: bool = False
    name: str | None = None  # None in a complete phrase: it names nothing, like "flower bed"
    plural: bool = False
    senses: tuple[tuple[Condition, str | None], ...] = ()  # ahead of `name`
    longer: dict[str, "Phrase"] = field(default_factory=dict)


@dataclass(frozen=True)
class Vocabulary:
    """The class names, and the phrases by their first token."""

    classes: tuple[str, ...]
    phrases: dict[str, Phrase]


class _Entry(NamedTuple):
    """A word or phrase, and the class that it names."""

    word: str
    name: str | None
    condition: Condition | None = None


@cache
def coco_vocabulary() -> Vocabulary:
    """The 80 COCO classes, from coco.txt."""
    entries = _coco_entries()
    classes = dict.fromkeys(entry.name for entry in entries if entry.name)
    return Vocabulary(tuple(classes), _tree(entries))


def own_vocabulary(classes: Mapping[str, Sequence[str]]) -> Vocabulary:
    """A user's classes. Each is named by its own name, too."""
    own = _own_entries(classes)
    return Vocabulary(tuple(classes), _tree([*_idioms(_names_by_word(own)), *own]))


def extended_vocabulary(classes: Mapping[str, Sequence[str]]) -> Vocabulary:
    """COCO's classes and a user's. A word that both have is the user's."""
    own = _own_entries(classes)
    names, coco_names = _names_by_word(own), _names_by_word(_coco_entries())
    kept = []
    for entry in _coco_entries():
        head = entry.word.rpartition(" ")[2]
        # "Ceiling fan" is listed as no person, which must not hide a user's fan.
        hides = entry.name is None and head in names and head not in coco_names
        taken = entry.word in names and names[entry.word] != coco_names.get(entry.word)
        if not (hides or taken):
            kept.append(entry)
    every_class = dict.fromkeys([*coco_vocabulary().classes, *classes])
    return Vocabulary(tuple(every_class), _tree([*kept, *own]))


@cache
def _coco_entries() -> list[_Entry]:
    text = files(__package__).joinpath("coco.txt").read_text(encoding="utf-8")
    entries = []
    for line in text.replace("\n  ", " ").splitlines():
        if not line or line.startswith("#"):
            continue
        heading, _, listed = line.partition(":")
        name, *rest = re.split(" (if|of|in|after|before) ", heading, maxsplit=1)
        words = [word.strip() for word in listed.split(",") if word.strip()]
        condition = None
        if rest:
            cues = (form for cue in rest[1].split() for form in (cue, *plurals(cue)))
            condition = Condition(rest[0], frozenset(cues))
        elif name != "nothing":
            words.insert(0, name)
        entries += [_Entry(word, None if name == "nothing" else name, condition) for word in words]
    return entries


def _own_entries(classes: Mapping[str, Sequence[str]]) -> list[_Entry]:
    """From the weakest claim on a word to the strongest, since the last one wins."""
    listed = [(word, name) for name, words in classes.items() for word in words]
    listed += [(word, name) for name in classes for word in (*names_in(name), name)]
    entries = [_Entry(" ".join(_tokens(word)), name) for word, name in listed]
    made = []
    for entry in entries:  # The class "headphones" has the word "headphone".
        start, space, last = entry.word.rpartition(" ")
        made += [_Entry(start + space + one, entry.name) for one in singulars(last)]
    return made + entries


def _names_by_word(entries: Iterable[_Entry]) -> dict[str, str]:
    return {entry.word: entry.name for entry in entries if entry.name and not entry.condition}


def _idioms(names: Mapping[str, str]) -> Iterator[_Entry]:
    """What COCO's phrases say of a user's words: a hot dog is no dog, and a train car a train."""
    coco_names = _names_by_word(_coco_entries())
    for word, name, condition in _coco_entries():
        tokens = _tokens(word)
        if condition and condition.kind == "of" and word in names and name is None:
            yield _Entry(word, None, condition)
        if condition or len(tokens) == 1 or word in names:
            continue
        head = tokens[_head(tokens)]
        if name in tokens and name in names:
            yield _Entry(word, names[name])
        elif head in names and coco_names.get(head, name) != name:
            yield _Entry(word, None)


def _tree(entries: Iterable[_Entry]) -> dict[str, Phrase]:
    phrases: dict[str, Phrase] = {}
    listed: set[tuple[str, ...]] = set()
    for word, name, condition in entries:
        for tokens, made_plural in _spellings(word):
            following = phrases
            for token in tokens:
                phrase = following.get(token) or following.setdefault(token, Phrase())
                following = phrase.longer
            if condition:
                phrase.senses += ((condition, name),)
            elif not made_plural:
                phrase.name = name
                listed.add(tuple(tokens))
            elif tuple(tokens) not in listed:  # A listed "glasses" is no plural of glass.
                phrase.name = name
            phrase.plural |= made_plural or is_plural(tokens[_head(tokens)])
            phrase.complete = True
    return phrases


def _spellings(word: str) -> Iterator[tuple[list[str], bool]]:
    tokens = _tokens(word)
    if not tokens:
        return
    head = _head(tokens)
    for form in (tokens[head], *plurals(tokens[head])):
        spelling = [*tokens[:head], form, *tokens[head + 1 :]]
        yield spelling, form != tokens[head]
        if len(spelling) == 2:
            yield ["".join(spelling)], form != tokens[head]


def _tokens(word: str) -> list[str]:
    return [token for token in cut(word) if token != "-"]


def _head(tokens: list[str]) -> int:
    """The noun that takes the plural: "glasses of wine"."""
    return next((at for at, after in enumerate(tokens[1:]) if after in ("of", "filled")), -1) % len(
        tokens
    )
