"""Whether a vocabulary word, where it stands, is a noun that names a thing.

Each rule looks at a few tokens around the phrase `words[first:stop]`.
"""

from sightcheck.reading.objects import english as en

_PEOPLE_WORDS = en.COLLECTIVES | en.PUBLIC | en.SOMEONE | {"owner"}


def is_verb(words: list[str], first: int, stop: int, *, after_subject: bool) -> bool:
    """As in "they ski", "learning to skateboard" and "the sign bears a name"."""
    before, word, after = words[first - 1], words[first], words[stop]
    if before in en.DETERMINERS:
        return before == "that" and word in en.VERBS and word.endswith("s")
    if before in en.SUBJECTS or (before in en.MODALS and words[first - 2] not in en.DETERMINERS):
        return True
    if word not in en.VERBS or stop > first + 1:
        return before == "to" and after in en.OBJECT_OPENERS and not word.endswith("s")
    if before == "to" and not word.endswith("s"):
        return words[first - 2] not in en.BEFORE_PREPOSITION_TO and word != "bed"
    takes_object = after in en.OBJECT_OPENERS and before not in en.PREPOSITIONS
    return after_subject or takes_object or (before, word) in en.SUBJECT_AND_VERB


def is_noun(words: list[str], first: int, stop: int, *, plural: bool) -> bool:
    """False for a modifier ("bus stop", "man-made", "a remote area"), a colour and the like."""
    word, after = words[first], words[stop]
    if word in _PEOPLE_WORDS and (
        (after == "of" and word in en.COLLECTIVES) or _is_imagined(words, first)
    ):
        return False
    if plural:
        return not (word[:-1] in en.COLOURS and _is_shade(words, first))
    if after == "-":
        return words[stop + 1] in en.SHOWING_SUFFIXES
    if words[first - 1] == "-" and words[first - 2] in en.SEVERAL:  # "a two-person tent"
        return False
    if word in en.ATTRIBUTIVE and stop == first + 1:
        return not _is_attributive(words, first)
    return (
        after in en.FUNCTION_WORDS
        or word in en.NEVER_MODIFIERS
        or not _has_head(words, first, stop)
    )


def _is_imagined(words: list[str], at: int) -> bool:
    """People in general, or supposed: "a spot for visitors", "someone might have left it"."""
    before, word, after = words[at - 1 : at + 2]
    if word in en.SOMEONE:
        return before in ("for", "if", "or", "where", "when", "by") or after in en.MODALS
    if word in ("owner", "owners"):  # "waiting for its owner"
        return words[at - 2] in ("for", "to")
    if before in ("and", "or") and words[at - 2] in en.PUBLIC:
        at -= 2
    at -= words[at - 1] == "both"
    return words[at - 1] in en.CATERING_TO or words[at - 2 : at] == ["attention", "of"]


def _has_head(words: list[str], first: int, stop: int) -> bool:
    """Whether the next word is the phrase's noun: "two bus stops", but not "the bus stops"."""
    before, after, then = words[first - 1], words[stop], words[stop + 1]
    if then in en.OBJECT_OPENERS:  # "a man crossing the road"
        return False
    if after in en.HEADS_OR_PARTICIPLES:  # "a zebra crossing sign", but "a zebra crossing over"
        return then in en.HEADS or then in en.PLURAL_HEADS or not then.isalpha()
    if after in en.PLURAL_HEADS_OR_VERBS:
        return before in en.SEVERAL
    if after in en.HEADS_OR_VERBS:  # "a man and a dog stand on it"
        return "and" not in words[first - 3 : first] or then not in en.PREPOSITIONS
    return after in en.HEADS or (after in en.PLURAL_HEADS and before not in en.SINGULAR)


def _is_shade(words: list[str], at: int) -> bool:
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
    if before in en.SINGULAR and en.looks_plural(after):  # "An adult supervises": it is a verb.
        return after in en.PLURAL_HEADS and then not in en.OBJECT_OPENERS
    return not (_ends_phrase(after) or then in en.OBJECT_OPENERS)


def _ends_phrase(following: str) -> bool:
    if following in en.FUNCTION_WORDS or not following.isalpha():
        return True
    return following.endswith(("ing", "ed", "ly")) and following not in en.NOUNS_IN_ING


def _is_counted(words: list[str], at: int) -> bool:
    """Whether a colour word has what a thing needs: an article, or its own place in a list."""
    earlier, before, _, after = words[at - 2 : at + 2]
    if before in en.COLOURS or _is_shade(words, at) or before == "-" or after == "of":
        return False
    if before in ("and", "or", ",", "/"):
        return not (earlier in en.COLOURS or (earlier == "," and words[at - 3] in en.COLOURS))
    if before in ("bright", "deep", "vibrant", "vivid", "dark", "light", "warm", "pale", "soft"):
        return False
    if before == "of":
        return earlier in ("slice", "slices", "piece", "pieces", "wedge", "wedges", "half")
    return (
        (not before.isalpha() and after != "is")
        or before in en.DETERMINERS
        or before in ("sliced", "peeled", "fresh", "ripe", "whole", "half", "juicy")
        or (earlier in en.SINGULAR and before not in en.FUNCTION_WORDS and not before.endswith("s"))
    )
