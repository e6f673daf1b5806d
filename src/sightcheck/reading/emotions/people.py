"""Which part of a text is about whom. People are known by id or attributes, never by order."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sightcheck.reading.emotions.subjects import (
    AS_OBJECT,
    HEADS,
    HIDDEN,
    Clauses,
    PersonNamed,
    Span,
)

_JOINERS = "the|on|in|with|wearing|at|to|of|side|hand"
_GENERIC = {
    *_JOINERS.split("|"),
    "a",
    "an",
    "and",
    "person",
    "one",
    "speaker",
    "character",
    "individual",
}
_SAME = {"guy": "man", "male": "man", "lady": "woman", "female": "woman", "gray": "grey"}
_HEAD = re.compile(rf"\b(?:{HEADS})\b", re.IGNORECASE)
_VERBS = (
    "is|was|has|had|does|did|will|would|and|nor|also|[a-z]{2,12}(?:s|ed)(?<!ss)(?<!us)|went|felt"
    "|became"
)
_LABEL_END = re.compile(
    r"""(?:['’]s [a-z ]{1,24})?(?: ?\([^()\n]{0,200}\))?["')\]]?[ \t]{0,3}"""
    r"(?:[:：=|]|[-–—]{1,2}>?(?=\s)|→|(?<=\])(?= )|(?=\r?\n))[ \t]{0,3}"
)
_STRANGER = re.compile(
    r"""(?:^|(?<=[,;.] )|(?<=["'{,]))[A-Z](?=["']?:)|\bPerson [A-Z]\b""", re.MULTILINE
)
_STAGE = re.compile(
    r"(?:^|(?<=[.;\n]))[ #-]{0,4}((?:before|after|initially|later)(?: the \w{1,12})?:)"
    rf"(?=[\s-]{{0,6}}{HIDDEN})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Parts:
    texts: dict[str, str]
    untrue: dict[str, str] = field(default_factory=dict)  # what is said of others but not of them


class People:
    """The people of one question: ids, with the attributes that describe each."""

    def __init__(self, described: Mapping[str, str]) -> None:
        self.ids = list(described)
        self._described = described
        self._words = {who: _content(text) for who, text in described.items()}
        vocabulary = "|".join([*map(re.escape, set().union(*self._words.values())), *_SAME, HEADS])
        word = f"(?:{vocabulary}|{_JOINERS})"
        phrase = rf"(?:the )?(?:{vocabulary})\b(?:[ -]{word}\b){{0,12}}"
        longest_first = sorted(described, key=lambda who: -len(described[who]))
        self._groups = {f"p{place}": who for place, who in enumerate(longest_first)}
        named = "|".join(
            f"(?P<{group}>{_naming(who, described[who])})" for group, who in self._groups.items()
        )
        self._mention = re.compile(f"(?<![a-z0-9])(?:{named}|{phrase})", re.IGNORECASE)

    def named_by(self, key: str) -> str | None:
        """The one person whom a JSON key, or a name alone, stands for."""
        if key in self._described:
            return key
        named = {mention.who for mention in self._mentions(f"{key.replace('_', ' ').strip()}:")}
        return named.pop() if len(named) == 1 else None

    def parts(self, text: str, verbatim: bool) -> Parts:
        """Each person's part of a text. Unless `verbatim`, the words that name people are gone."""
        masked, mentions = self._mask(text)
        stages = [] if verbatim or len(self.ids) == 1 else list(_STAGE.finditer(masked))
        if not stages:
            return self._divide(text, masked, mentions, verbatim)
        # In "Before: A is happy, B is sad", the heading holds for both.
        headings = ["", *(stage[1] for stage in stages)]
        starts = [0, *(stage.end() for stage in stages)]
        ends = [*(stage.start() for stage in stages), len(text)]
        lines: dict[str, list[str]] = {}
        for heading, start, end in zip(headings, starts, ends, strict=True):
            section = text[start:end]
            for who, part in self._divide(section, *self._mask(section), verbatim).texts.items():
                lines.setdefault(who, []).append(f"{heading} {part}")
        return Parts({who: "\n".join(said) for who, said in lines.items()})

    def _mask(self, text: str) -> tuple[str, list[PersonNamed]]:
        mentions = list(self._mentions(text))
        hidden = list(text.replace(HIDDEN, " "))
        for mention in mentions:
            hidden[mention.start : mention.end] = HIDDEN * (mention.end - mention.start)
        return "".join(hidden), mentions

    def _divide(self, text: str, masked: str, mentions: list[PersonNamed], verbatim: bool) -> Parts:
        contrasts: list[Span] = []
        labels = _labels(masked, mentions)
        if {who for who, _, _ in labels} >= set(self.ids) or (labels and len(self.ids) == 1):
            ends = [start for _, start, _ in labels[1:]] + [len(text)]
            spans = [(who, start, end) for (who, _, start), end in zip(labels, ends, strict=True)]
        elif len(self.ids) == 1 and (verbatim or all(mention.who for mention in mentions)):
            spans = [(self.ids[0], 0, len(text))]
        elif "respectively" in text:
            spans = []
        else:
            # One person's rationale often goes on to say what "he" or "she", another, did.
            clauses = Clauses(masked, mentions, self._words, pronouns=not (verbatim and mentions))
            spans = list(clauses.spans({start: end for _, start, end in labels}))
            contrasts = list(dict.fromkeys(clauses.contrasts(spans)))
        source = text if verbatim else masked.replace(f"for {HIDDEN}", HIDDEN * 5)
        return Parts(self._gather(source, spans), self._gather(source, contrasts))

    def _gather(self, source: str, spans: list[Span]) -> dict[str, str]:
        return {
            who: "".join(pieces).replace(HIDDEN, "").lstrip(" \n,，").strip()
            for who in self.ids
            if (pieces := _pieces(source, [(a, b) for whose, a, b in spans if whose == who]))
        }

    def _mentions(self, text: str) -> Iterator[PersonNamed]:
        strangers = {found.start(): found for found in _STRANGER.finditer(text)}
        found_here = []
        for found in self._mention.finditer(text):
            if found.lastgroup:
                strangers.pop(found.start(), None)
                found_here.append(PersonNamed(*found.span(), self._groups[found.lastgroup]))
            elif found.start() not in strangers and (mention := self._by_attributes(text, found)):
                found_here.append(mention)
        found_here += [PersonNamed(*found.span(), None) for found in strangers.values()]
        return iter(sorted(found_here, key=lambda mention: mention.start))

    def _by_attributes(self, text: str, phrase: re.Match[str]) -> PersonNamed | None:
        if not (_HEAD.search(phrase[0]) or _LABEL_END.match(text, phrase.end())):
            return None  # "he looks to the right"
        words = _content(phrase[0])
        fitting = [who for who in self.ids if words <= self._words[who]]
        if len(fitting) == 1 and words:
            return PersonNamed(*phrase.span(), fitting[0])
        unknown_detail = phrase[0].lower().endswith((" in", " on", " wearing", " the"))
        someone_else = len(self.ids) > 1 and (not fitting or unknown_detail)
        return PersonNamed(*phrase.span(), None) if someone_else else None


def _content(text: str) -> set[str]:
    return {_SAME.get(word, word) for word in re.findall(r"\w+", text.lower())} - _GENERIC


def _naming(who: str, description: str) -> str:
    """A pattern for a person's id or whole description. The id "A" is also a word, "1" a number."""
    name = re.escape(who)
    ways = [
        rf"(?:person|speaker|character|subject) {name}",
        rf"{name}(?=[\"')\]]? ?[:：=](?!\d\d))",
    ]
    if who in ("A", "I"):
        ways.append(rf"(?-i:{name})(?! [a-z])|(?-i:{name})(?= (?:{_VERBS})\b)")
    elif not who.isdigit():
        ways.append(name if len(who) > 1 else f"(?-i:{name})")
    if words := re.sub(r"(?i)^(?:the|an?) ", "", description.strip(" .")).split():
        # "The man" must not claim "the man in red".
        whole = r"\s".join(map(re.escape, words))
        ways.insert(0, rf"(?:the |an? )?{whole}(?! (?:in|on|with|wearing) (?!the (?:clip|video)))")
    return rf"(?:{'|'.join(ways)})(?![a-z0-9])"


def _labels(masked: str, mentions: list[PersonNamed]) -> list[tuple[str | None, int, int]]:
    """The mentions that head a part, as in "A: ...": who, and where the label starts and ends."""
    labels: list[tuple[str | None, int, int]] = []
    for mention in mentions:
        label = _LABEL_END.match(masked, mention.end)
        lead = masked[max(0, mention.start - 16) : mention.start]
        if label is None or (labels and mention.start < labels[-1][2]) or AS_OBJECT.search(lead):
            continue
        heading = not lead.rpartition("\n")[2].strip()
        if heading or masked[label.end() : label.end() + 1] not in "\r\n" or ":" in label[0]:
            labels.append((mention.who, mention.start, label.end()))
    return labels


def _pieces(text: str, spans: list[tuple[int, int]]) -> list[str]:
    """The spans' text, with a line break wherever someone else's part came between."""
    previous = [None, *(end for _, end in spans)]
    return [
        text[start:end] if start == last else f"\n{text[start:end]}"
        for (start, end), last in zip(spans, previous, strict=False)
    ]
