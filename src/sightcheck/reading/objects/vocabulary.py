"""A vocabulary as a tree of tokens, which holds every spelling and plural of every phrase."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from sightcheck.reading.objects.tokens import cut

_IRREGULAR = {
    "person": "people",
    "man": "men",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "foot": "feet",
    "tooth": "teeth",
    "ox": "oxen",
    "cactus": "cacti",
    "fungus": "fungi",
    "passerby": "passersby",
    "fe": "ves",
    "f": "ves",
}
_IRREGULAR_ENDINGS = tuple(_IRREGULAR)


@dataclass(slots=True)
class Phrase:
    """The tokens read so far: what they name, and the tokens that can follow."""

    complete: bool = False
    name: str | None = None  # None in a complete phrase: it names nothing, like "flower bed"
    plural: bool = False
    senses: tuple[tuple[frozenset[str], str | None], ...] = ()  # (cues, name), ahead of `name`
    longer: dict[str, "Phrase"] = field(default_factory=dict)


@dataclass(frozen=True)
class Vocabulary:
    """The class names, and the phrases by their first token."""

    classes: tuple[str, ...]
    phrases: dict[str, Phrase]


def plurals(word: str) -> list[str]:
    """The spellings that the plural of `word` may have. One that is no word never matches."""
    if word.endswith(("s", "x", "z", "ch", "sh")):
        forms = [word + "es", word + "ses"] if word.endswith("us") else [word + "es"]
    elif word.endswith("y") and word[-2:-1] not in "aeiou":
        forms = [word[:-1] + "ies"]
    else:
        forms = [word + "s", word + "es"] if word.endswith("o") else [word + "s"]
    if word.endswith(_IRREGULAR_ENDINGS):
        ending = next(filter(word.endswith, _IRREGULAR_ENDINGS))
        forms.append(word.removesuffix(ending) + _IRREGULAR[ending])
    return forms


def own_vocabulary(classes: Mapping[str, Sequence[str]]) -> Vocabulary:
    """A user's classes. Each is named by its own name, too."""
    phrases: dict[str, Phrase] = {}
    for name, words in classes.items():
        for word in words:
            _add(phrases, word, name)
    for name in classes:
        _add(phrases, name, name)
    return Vocabulary(tuple(classes), phrases)


@cache
def coco_vocabulary() -> Vocabulary:
    """The 80 COCO classes, from coco.txt."""
    text = files(__package__).joinpath("coco.txt").read_text(encoding="utf-8")
    classes: list[str] = []
    phrases: dict[str, Phrase] = {}
    for line in text.replace("\n  ", " ").splitlines():
        if not line or line.startswith("#"):
            continue
        heading, _, listed = line.partition(":")
        name, _, condition = heading.partition(" if ")
        cues = frozenset(form for cue in condition.split() for form in (cue, *plurals(cue)))
        words = listed.split(",")
        if name != "nothing" and not cues:
            classes.append(name)
            words.insert(0, name)
        for word in words:
            _add(phrases, word, None if name == "nothing" else name, cues)
    return Vocabulary(tuple(classes), phrases)


def _add(
    phrases: dict[str, Phrase], word: str, name: str | None, cues: frozenset[str] = frozenset()
) -> None:
    for tokens, plural in _spellings(word):
        following = phrases
        for token in tokens:
            phrase = following.get(token) or following.setdefault(token, Phrase())
            following = phrase.longer
        if cues:
            phrase.senses += ((cues, name),)
        elif not (plural and phrase.complete):  # "glasses" as listed beats the plural of "glass"
            phrase.name = name
        phrase.plural |= plural
        phrase.complete = True


def _spellings(word: str) -> Iterator[tuple[list[str], bool]]:
    tokens = [token for token in cut(word) if token != "-"]
    if not tokens:
        return
    head = tokens.index("of", 1) - 1 if "of" in tokens[1:] else len(tokens) - 1
    for form in (tokens[head], *plurals(tokens[head])):
        spelling = [*tokens[:head], form, *tokens[head + 1 :]]
        yield spelling, form != tokens[head]
        if len(spelling) == 2:
            yield ["".join(spelling)], form != tokens[head]
