"""The default CHAIR reader: look up phrases, then keep those that name a thing that is there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sightcheck.reading.objects import english, grammar, negation
from sightcheck.reading.objects.tokens import Tokens
from sightcheck.reading.objects.vocabulary import Phrase, coco_vocabulary, own_vocabulary


@dataclass(frozen=True, slots=True)
class Mention:
    """A class's name, and the span of the text that mentions it."""

    name: str
    start: int
    end: int


class ObjectReader:
    """Finds mentions of the 80 COCO classes, or of the classes in `vocabulary`.

    `vocabulary` maps each class to its words, in the singular.
    """

    def __init__(self, vocabulary: Mapping[str, Sequence[str]] | None = None) -> None:
        known = coco_vocabulary() if vocabulary is None else own_vocabulary(vocabulary)
        self.classes = known.classes
        self._phrases = known.phrases
        self._notable = frozenset(known.phrases) | negation.TRIGGERS

    def mentions(self, text: str) -> list[Mention]:
        """Every mention in order, repeats included."""
        tokens = Tokens(text)
        words, notable = tokens.words, self._notable
        found: dict[int, Mention] = {}  # by the position of the phrase's last token
        triggers: list[int] = []
        stop, previous_plural = 0, False
        for first in [at for at, word in enumerate(words[:-4]) if word in notable and at > 3]:
            if first < stop:
                continue
            if words[first] not in self._phrases:
                triggers.append(first)
                continue
            phrase, stop = self._longest(words, first)
            start, end = tokens.locate(first, stop)
            name = _sense(phrase, tokens) if phrase.senses else phrase.name
            if name is None:
                continue
            follows_noun = first - 1 in found
            agrees = follows_noun and previous_plural != phrase.plural
            if grammar.is_verb(words, first, stop, after_subject=agrees):
                continue
            if follows_noun and not previous_plural:  # "pizza oven", "police officer"
                del found[first - 1]
            if _names_a_thing(words, first, stop, phrase):
                found[stop - 1] = Mention(name, start, end)
                previous_plural = phrase.plural
        if not triggers:
            return list(found.values())
        absent = negation.denied(words, triggers, set(found))
        return [mention for last, mention in found.items() if last not in absent]

    def _longest(self, words: list[str], first: int) -> tuple[Phrase, int]:
        best = phrase = self._phrases[words[first]]
        stop = at = first + 1
        while phrase.longer and at < len(words) - 4:
            at += words[at] == "-"
            if words[at] not in phrase.longer:
                break
            phrase = phrase.longer[words[at]]
            at += 1
            if phrase.complete:
                best, stop = phrase, at
        return best, stop


def _sense(phrase: Phrase, tokens: Tokens) -> str | None:
    for cues, name in phrase.senses:
        if not cues.isdisjoint(tokens.distinct):
            return name
    return phrase.name


def _names_a_thing(words: list[str], first: int, stop: int, phrase: Phrase) -> bool:
    word = words[first]
    if words[stop] == "of" and word in english.COLLECTIVES:
        return False
    if phrase.plural:
        return not (word[:-1] in english.COLOURS and grammar.is_shade(words, first))
    return not grammar.is_modifier(words, first, stop)
