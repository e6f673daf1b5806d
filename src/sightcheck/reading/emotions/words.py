"""The emotion words in a text, each with what the words around it say of it."""

import re
from dataclasses import dataclass
from typing import Literal

from sightcheck.reading import cues

_FORMS = {
    "happiness": "happy happily joy joyful joyous joyfulness 快乐 高兴 开心 喜悦",
    "sadness": "sad sadly saddened 悲伤 伤心 难过",
    "anger": "angry angrily angered 愤怒 生气",
    "fear": "afraid fearful fearfully fearfulness scared frightened 恐惧 害怕",
    "disgust": "disgusted 厌恶",
    "surprise": "surprised 惊讶 吃惊",
    "neutral": "neutrality neutrally 中性 中立",
}
LABELS = tuple(_FORMS)
_LABEL_OF = {form: label for label, forms in _FORMS.items() for form in (label, *forms.split())}

# Emotions outside the seven. They must be seen, or "calm, then anger" would read as anger alone.
_OTHERS = (
    "(?:agitat|amaz|amus|annoy|astonish|bewilder|confus|contempt|delight|depress|despair|devastat"
    "|disappoint|disdain|distress|ecsta|elat|embarrass|enrag|enthusias|excit|frustrat|horrif"
    "|indifferen|irritat|jealous|melanchol|nervous|outrag|panic|puzzl|remorse|resent|s[ck]eptic"
    "|shock|sorrow|startl|suspici|terrif|thrill|unhapp|valence|arous|cheerful|hostil)[a-z]{0,9}"
    "|anxious|anxiety|ashamed|shame|bored|boredom|calm|calmness|concern|concerned|content"
    "|contentment|curious|curiosity|envy|furious|fury|glad|grief|guilt|guilty|hopeful|horror|mad"
    "|pensive|pleased|pride|proud|rage|relaxed|relief|relieved|serious|stressed|terror|uneasy"
    "|upset|worried|worry|平静|焦虑|紧张|兴奋|困惑|失望|轻蔑|尴尬|沮丧"
)
_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_LABEL_OF)}|{_OTHERS})(?![a-z])")
ARROW = r"[-=–—]{1,3} ?>|[→⇒⟶➔➜➡]|\\(?:to|rightarrow)\b"
SENTENCE_END = re.compile(r"[!?\n]|\.(?!\d)")

_BEFORE = (
    r"\b(?:initial(?:ly)?|at first|first|start(?:s|ed|ing)?|begin(?:s|ning)?|began|originally"
    r"|previous(?:ly)?|earlier|current(?:ly)?|so far|at present)\b|起初|一开始|最初|目前"
)
_AFTER = (
    r"\b(?:then|later|afterwards?|finally|eventually|subsequently|ends?|ended|ending|next"
    r"|by the end|final (?:emotion|state))\b|然后|随后|最后|后来|接下来"
)
_BEING = r"(?:being |feeling |looking |an? (?:\w{1,12} of )?|one of )?"
_QUOTE = r"""[ "'(\[]{0,3}"""
_CUE = re.compile(
    rf"(?P<before>{_BEFORE}|\b(?:before|from)(?: emotion| state)?[\"']? ?[:=]|从|由"
    rf"|\bbefore(?: the \w{{1,12}})?,|\bfrom {_BEING}{_QUOTE}\Z"
    r"|\bafter (?:being|feeling|looking|s?he was)\b)"
    rf"|(?P<after>{_AFTER}|{ARROW}|\b(?:after|to)(?: emotion| state)?[\"']? ?[:=]|变|转|到|将"
    rf"|\bafter(?: that| the \w{{1,12}})?,|\b(?:in)?to {_BEING}{_QUOTE}\Z|\bfollowed by\b"
    r"|\b(?:bec[oa]m(?:es?|ing)|turn(?:s|ed|ing)?|gets?|got|getting|grows?|grew|will|predict\w{0,4}"
    r"|going to|likely to|about to)\b|'ll\b)"
)
_CUE_FOLLOWING = re.compile(
    rf"""["')]? ?\(?(?:(?:at|in|by) the )?(?:(?P<before>{_BEFORE}|before|(?:right )?now)"""
    rf"""|(?:{_AFTER}|after))(?= ?(?:[,.;)]|\Z|and\b|but\b|{ARROW}))|["')]? ?(?P<source>{ARROW})"""
)
_DENIAL = re.compile(
    r"(?:\b(?:not|no|never|neither|nor|without|rather than|instead of|no longer)"
    r"(?: (?:be|feel|look|seem|appear|show|become|get|turn|any|really|to|signs?|of|at all|an?))"
    r"{0,4} |不|没有)\Z"
)
_GRADE = re.compile(
    r"(?:\b(?:very|slight(?:ly)?|mild(?:ly)?|moderate(?:ly)?|extreme(?:ly)?|intense(?:ly)?|somewhat"
    r"|a (?:bit|little)|high(?:ly)?|low|strong(?:ly)?|more|less|partly|half)[ -](?:intensity )?"
    r"|\d ?% ?|非常|有点|轻微)\Z"
)
_GRADE_FOLLOWING = re.compile(
    r"""["']?[ :=,(]{1,3}(?:(?:with |at )?(?:an? )?(?:\w{1,8} )?(?:intensity|level)\b"""
    r"|(?:high|low|mild|moderate|strong|slight)(?![ -]?\w)"
    r"|\d{1,3}(?:\.\d{1,4})? ?(?:%|/ ?\d|out of)|[01]?\.\d{1,4}(?! ?[\ds-]))"
)
_DOUBT = re.compile(
    r"\b(?:or|either|maybe|perhaps|possibly|might|may|could|alternatively)\b|或|也许"
)
_DOUBT_FOLLOWING = re.compile(r" (?:is|remains) (?:also|as|equally|possible)\b")
_EITHER = re.compile(r"""[ "',(]{0,4}(?:n?or\b|/|\||或)[^.\n]{0,20}""")
_REASON = re.compile(r"\b(?:because|since|due to|given|as (?:he|she|they|his|her|shown))\b|因为")


@dataclass(frozen=True)
class Word:
    label: str | None  # None for another emotion, or for a grade of one
    role: Literal["before", "after"] | None
    gap: str  # the text since the word before it
    sentence: int
    doubted: bool  # "maybe anger"
    alternative: bool  # "... or anger"


def label_of(word: str) -> str | None:
    """The label that a lone word stands for."""
    return _LABEL_OF.get(word.strip(" \"'.").lower())


def emotion_words(text: str, exact: bool) -> list[Word]:
    """The words that lower-case `text` asserts: not those denied, or given as a reason."""
    words: list[Word] = []
    position = sentence = 0
    denied = in_reason = False
    for found in _WORD.finditer(text):
        gap, position = text[position : found.start()], found.end()
        *ended, opening = SENTENCE_END.split(gap)
        sentence += len(ended)
        lead = cues.lead_up(opening, len(opening))
        alternative = bool(_EITHER.fullmatch(gap))
        denied = bool(_DENIAL.search(lead)) or (denied and alternative)
        role = _role(lead, text, position)
        in_reason = in_reason and not ended and role != "after"
        in_reason |= bool(words and words[-1].sentence == sentence and _REASON.search(opening))
        if denied or in_reason:
            continue
        graded = _GRADE.search(lead) or _GRADE_FOLLOWING.match(text, position)
        known = not graded and (not exact or found[0] in LABELS)
        label = _LABEL_OF.get(found[0]) if known else None
        doubted = bool(_DOUBT.search(lead) or _DOUBT_FOLLOWING.match(text, position))
        words.append(Word(label, role, gap, sentence, doubted, alternative and bool(words)))
    return words


def without_words(text: str) -> str:
    return _WORD.sub("", text)


def _role(lead: str, text: str, end: int) -> Literal["before", "after"] | None:
    following = _CUE_FOLLOWING.match(text, end)
    nearest = [*_CUE.finditer(lead)][-1:]
    if following and not following["source"]:
        return "before" if following["before"] else "after"
    if nearest:
        return "before" if nearest[0]["before"] else "after"
    return "before" if following else None
