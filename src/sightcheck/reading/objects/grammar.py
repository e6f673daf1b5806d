"""Whether a vocabulary word, where it stands, is a noun that names a thing.

Each rule looks at a few tokens around the phrase `words[first:stop]`.
"""

from sightcheck.reading.objects import english as en


def is_verb(words: list[str], first: int, stop: int, *, after_subject: bool) -> bool:
    """As in "they ski", "learning to skateboard" and "the sign bears a name"."""
    before, word, after = words[first - 1], words[first], words[stop]
    if before in en.DETERMINERS and not (before == "that" and word.endswith("s")):
        return False
    if before in en.SUBJECTS or (before in en.MODALS and words[first - 2] not in en.DETERMINERS):
        return True
    if word not in en.VERBS or stop > first + 1:
        return before == "to" and words[first - 2] in en.BEFORE_INFINITIVE and after in en.DEFINITE
    if before == "to" and not word.endswith("s"):
        infinitive = words[first - 2] in en.BEFORE_INFINITIVE or word not in ("bed", "man")
        return infinitive and after not in en.HEADS
    takes_object = after in en.OBJECT_OPENERS and before not in en.PREPOSITIONS
    sinks = word in ("sink", "sinks") and after in ("into", "below", "beneath", "slowly")
    return after_subject or takes_object or before == "that" or (sinks and before in _SINKING)


_SINKING = frozenset({"sun", "boat", "ship", "feet", "it", "slowly"})


def is_modifier(words: list[str], first: int, stop: int) -> bool:
    """Of a singular, as in "bus stop", "man-made", "an orange jacket" and "a remote area"."""
    after = words[stop]
    if after == "-":
        return words[stop + 1] not in en.SHOWING_SUFFIXES
    if stop == first + 1 and words[first] in en.ATTRIBUTIVE:
        return _is_attributive(words, first)
    if after in en.HEADS:
        # "a man riding a horse", "the dog and cat rest on it"
        return (
            words[stop + 1] not in en.OBJECT_OPENERS
            and not after.endswith("ing")
            or (
                after.endswith("ing") and after in en.NOUNS_IN_ING and not words[stop + 1].isalpha()
            )
            or after in ("crossing", "parking")
            and words[stop + 1] in ("sign", "signs", "lot", "area")
        )
    if after in en.PLURAL_HEADS_OR_VERBS:
        return words[first - 1] in en.SEVERAL
    return (
        after in en.PLURAL_HEADS
        and words[first - 1] not in en.SINGULAR
        and words[stop + 1] not in en.OBJECT_OPENERS
    )


def is_shade(words: list[str], at: int) -> bool:
    """As in "shades of orange" and "reds and oranges"."""
    return not en.SHADES.isdisjoint(words[at - 3 : at + 3])


def _is_attributive(words: list[str], at: int) -> bool:
    before, word, after, then = words[at - 1 : at + 3]
    if word in en.ADJECTIVES:
        if before in en.DEGREES or (
            after in ("and", "or", ",", "/") and then in en.MORE_ADJECTIVES
        ):
            return True
        if word in en.COLOURS and not _is_counted(words, at):
            return True
    if after in ("and", "or") and then in en.ATTRIBUTIVE:  # "male and female lions"
        return words[at + 3].isalpha() and not _ends_phrase(words[at + 3])
    if after in ("one", "ones"):
        return True
    if word in en.COLOURS and after.endswith(("ing", "ed")):  # "an orange striped cat"
        return after in en.NOUNS_IN_ING or then not in en.PREPOSITIONS
    return not _ends_phrase(after)


def _ends_phrase(following: str) -> bool:
    if following in en.FUNCTION_WORDS or not following.isalpha():
        return True
    return following.endswith(("ing", "ed", "ly")) and following not in en.NOUNS_IN_ING


def _is_counted(words: list[str], at: int) -> bool:
    """Whether a colour word has what a thing needs: an article, or its own place in a list."""
    before, earlier = words[at - 1], words[at - 2]
    if before in en.COLOURS or is_shade(words, at) or before == "-":
        return False
    if before in ("and", "or", ",", "/"):
        return not (earlier in en.COLOURS or (earlier == "," and words[at - 3] in en.COLOURS))
    if before in ("bright", "deep", "vibrant", "vivid", "dark", "light", "warm", "pale", "soft"):
        return False
    if before == "of":
        return earlier in ("slice", "slices", "piece", "pieces", "wedge", "wedges", "half")
    return (
        not before.isalpha()
        or before in en.DETERMINERS
        or before in ("sliced", "peeled", "fresh", "ripe", "whole", "half", "juicy")
        or (earlier in en.SINGULAR and before not in en.FUNCTION_WORDS and not before.endswith("s"))
    )
