"""One person's emotions in prose: from what to what, and what comes next."""

import re

from sightcheck.reading.emotions.words import SENTENCE_END, Word, emotion_words, without_words

STABLE = re.compile(
    r"\b(?:stable|steady|unchang(?:ed|ing)|constant(?:ly)?|consistent(?:ly)?|throughout|same"
    r"|(?:stay|remain|maintain|persist)(?:s|ed|ing)?|continues?|keeps?|(?:whole|entire) "
    r"(?:time|clip|video)|(?:no|not|never) (?:\w{1,12} ){0,2}?(?:change|transition|shift)[sd]?)\b"
    r"|不变|保持|没有?变|稳定|始终|一直"
)
_IN_ORDER = re.compile(
    r"""[ "']{0,3}(?:[,;>–—-]|(?:before|until)\b[\w,. ]{0,40}|,? ?(?:and |but )?[a-z ]{0,8}now)"""
    r"""[ "'\n]{0,4}"""
)
_TWO_WORDS = re.compile(r"""[ "'(\[]{0,4}[a-z]{1,20}["']? ?, ?["']?[a-z]{1,20}[ "')\].]{0,4}""")
_PAST = re.compile(r"\b(?:was|were|had been|looked|seemed) \Z")
_LETTER = re.compile(r"[^\W\d_]")


def read_states(text: str, exact: bool) -> tuple[str, ...] | None:
    """(before, after), or the one label of a person who does not change."""
    words = _deciding(text, exact)
    labels = list(dict.fromkeys(word.label for word in words if word.label))
    if any(word.label is None for word in words) or len(labels) not in (1, 2):
        return None
    if len(labels) == 2:
        return _ordered(words, *labels)
    if any(word.over for word in words):
        return None
    roles = {word.role for word in words} - {None}
    # "He becomes angry" and "(wistful, anger)" each give half of a change.
    half = len(words) == 1 and (roles or _TWO_WORDS.fullmatch(text))
    return None if half and not STABLE.search(text) else (labels[0],)


def read_next(text: str, exact: bool) -> str | None:
    """The one label that is said to come next."""
    words = _deciding(text, exact)
    coming = [word for word in words if word.role == "after" or word.doubted]
    if not any(word.role == "after" for word in coming):
        coming = [word for word in words if word.role != "before"]
    elif any(
        word.role is None and re.fullmatch(",? (?:and )?|, ?", word.gap) for word in words[1:]
    ):
        return None  # "he will be angry and sad"
    if not coming and STABLE.search(text):
        coming = words
    labels = {word.label for word in coming}
    ended = {word.label for word in words if word.over}
    return labels.pop() if len(labels) == 1 and not labels & ended else None


def read_emotion(text: str, exact: bool) -> str | None:
    """The one label that is shown."""
    labels = {word.label if not word.over else None for word in _deciding(text, exact)}
    return labels.pop() if len(labels) == 1 else None


def _deciding(text: str, exact: bool) -> list[Word]:
    """The words that make up the answer, without those that only explain it."""
    words = emotion_words(text, exact)
    if not words or any(word.alternative for word in words):
        return []
    opening = [word for word in words if word.sentence == words[0].sentence]
    later = words[len(opening) :]
    sentences = SENTENCE_END.split(text)
    bare = {n for n in {word.sentence for word in words} if _is_bare(sentences[n])}
    if words[0].sentence in bare:  # an outright answer: only a rival or a sequel adds to it
        sequel = len(opening) == 1
        return opening + [
            word
            for word in later
            if word.doubted or word.sentence in bare or (sequel and word.role == "after")
        ]
    undecided = len(opening) == 1
    return opening + [word for word in later if word.label or (undecided and word.role)]


def _is_bare(sentence: str) -> bool:
    return not _LETTER.search(re.sub(r"\b(?:from|to)\b", "", without_words(sentence)))


def _ordered(words: list[Word], first: str, second: str) -> tuple[str, str] | None:
    dated = [(word.label, word.role) for word in words if word.role and not word.now]
    if not dated and any(word.now for word in words):
        dated = [(word.label, "before") for word in words if _PAST.search(word.gap)]
    orders = {
        (first, second) if (label == first) == (role == "before") else (second, first)
        for label, role in dated
    }
    if not orders and len(words) == 2 and _IN_ORDER.fullmatch(words[1].gap):
        return first, second
    rival = any(word.doubted and word.role is None for word in words[1:])
    return orders.pop() if len(orders) == 1 and not rival else None
