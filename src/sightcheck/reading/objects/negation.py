"""Which tokens a text speaks of as absent."""

from sightcheck.reading.objects import english as en

TRIGGERS = frozenset(
    {"no", "not", "t", "cannot", "never", "without", "neither", "nor", "zero"}
    | {"lack", "lacks", "lacking", "absence", "devoid", "free", "empty", "clear"}
    | {"instead", "rather", "shaped", "shape", "absent", "nowhere", "missing"}
)
_NEEDS_NEXT = {
    **dict.fromkeys(("absence", "devoid", "free", "empty", "clear", "instead", "shape"), "of"),
    "rather": "than",
    "shaped": "like",
}
_NO_NEGATION = frozenset({"longer", "doubt", "fewer", "less", "more", "matter", "one", "sure"})
_SEEN = frozenset({"visible", "present", "seen", "shown", "pictured", "depicted"})
# "no sign of a dog" denies the dog; "no picture of a dog" too; "no part of the dog" does not.
_LINKS = frozenset({"of", "such", "any", "other", "single", "visible", "-", "/"})
_BEFORE_THE_NOUN = en.LINKING_VERBS | {"have", "has", "hold", "wear", "seen", "currently"}
_ENDS_SCOPE = en.FUNCTION_WORDS | en.SUBJECTS | {"it"}
_HEADS = en.HEADS | en.PLURAL_HEADS
_LONGEST_SCOPE = 40


def denied(words: list[str], triggers: list[int], nouns: set[int]) -> set[int]:
    """The positions in the scope of the `triggers`. `nouns` are where known nouns end."""
    positions: set[int] = set()
    for at in triggers:
        word, start = words[at], at + 1
        if word == "t" and words[at - 1] != "'":
            continue
        if word in _NEEDS_NEXT:
            if words[start] != _NEEDS_NEXT[word]:
                continue
            start += 1
        if word in ("absent", "nowhere", "missing") or (
            word in ("not", "t") and _unseen(words, at)
        ):
            positions.update(_subject(words, at))
        elif word in ("not", "t", "cannot", "never"):
            positions.update(_noun_list(words, _past_verbs(words, start), nouns))
        elif words[start] not in _NO_NEGATION and words[start] != "-":
            positions.update(_noun_list(words, start + (words[start] == "of"), nouns))
    return positions


def _unseen(words: list[str], at: int) -> bool:
    return words[at + 1] in _SEEN or words[at + 1 : at + 4] in (
        ["in", "the", "image"],
        ["in", "the", "picture"],
        ["in", "the", "frame"],
    )


def _subject(words: list[str], at: int) -> range:
    """The nouns of "cars and buses are not visible"."""
    verb = at - 2 if words[at] == "t" else at - 1
    if words[verb] not in ("is", "are", "isn", "aren") or words[at + 1] in en.DETERMINERS:
        return range(0)
    first = verb - 1
    if words[first - 2] in en.PREPOSITIONS:  # "the driver of the bus is not visible"
        return range(0)
    while words[verb].startswith("are") and words[first - 1] in ("and", "or") and first > verb - 6:
        first -= 2
    return range(first, verb)


def _past_verbs(words: list[str], start: int) -> int:
    """Where the object begins in "not appear to be holding a cup"."""
    at = start
    while at < start + 6 and (
        words[at] in _BEFORE_THE_NOUN
        or (words[at] == "to" and words[at - 1] in en.LINKING_VERBS)
        or (words[at] not in _ENDS_SCOPE and words[at].isalpha() and _opens_object(words, at))
    ):
        at += 1
    return at


def _opens_object(words: list[str], at: int) -> bool:
    return words[at].endswith(("ing", "ly")) or words[at + 1] in ("a", "an", "any")


def _noun_list(words: list[str], start: int, nouns: set[int]) -> range:
    """The noun phrase at `start`, and those joined to it: "people, cars or a bus"."""
    certain = item = start  # What follows a comma counts once "or" or "and" shows it is a list.
    in_list, has_article, ended = True, False, False
    for at in range(start, min(start + _LONGEST_SCOPE, len(words))):
        word = words[at]
        if word in (",", "or", "nor", "and"):
            if at == start:
                break
            if word == "and" and (has_article or _opens_clause(words, at, start)):
                break
            in_list, item, ended = word != ",", at + 1, False
        elif word in en.ARTICLES and at == item:
            has_article = at > start
        elif word == "of" or (word in _LINKS and not ended):
            item, ended = at + 1, False
        elif word == "as" and words[at - 1] == "such":
            item = at + 1
        elif word in _ENDS_SCOPE or not word.isalnum() or (ended and at not in nouns):
            break
        elif at > item and word.endswith("ing") and word not in en.NOUNS_IN_ING:
            break
        else:
            ended = at in nouns and words[at + 1] not in _HEADS
            if in_list:
                certain = at + 1
    return range(start, certain)


def _opens_clause(words: list[str], at: int, start: int) -> bool:
    """Whether "and" starts something new: "no cars and a bus", "no cars, and people are walking"."""
    if words[at + 1] in en.DETERMINERS:
        return True
    if words[at - 1] == "," and "," not in words[start : at - 1]:
        return True
    verb = words[at + 2]
    return verb in en.LINKING_VERBS and words[at + 3] not in _SEEN
