"""Which part of a text is about whom. People are known by id or attributes, never by order."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_HEADS = (
    "person|one|man|woman|guy|lady|girl|boy|child|male|female|speaker|character|individual|subject"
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
_HEAD = re.compile(rf"\b(?:{_HEADS})\b", re.IGNORECASE)
_VERBS = (
    "is|was|has|had|does|did|will|would|and|nor|also|[a-z]{2,12}(?:s|ed)(?<!ss)(?<!us)|went|felt"
    "|became"
)
_LABEL_END = re.compile(
    r"""(?:['’]s [a-z ]{1,24})?(?: ?\([^()\n]{0,200}\))?["')\]]?[ \t]{0,3}"""
    r"(?:[:：=|]|[-–—]{1,2}>?(?=\s)|→|(?<=\])(?= )|(?=\r?\n))[ \t]{0,3}"
)
_STRANGER = re.compile(r"^(?:Person )?[A-Z](?=:)", re.MULTILINE)
_EVERYONE = re.compile(
    r"\W{0,4}(?:(?:for )?both|neither|everyone|nobody|no one|all(?: of)? (?:the|them|people|three)"
    r"|they|the two)\b",
    re.IGNORECASE,
)
_THE_OTHER = re.compile(rf"\W{{0,4}}the other(?: (?:{_HEADS}))?\b", re.IGNORECASE)
_AS_OBJECT = re.compile(
    r"\b(?:at|to|with|by|towards?|from|than|about|(?:un)?like|when|because(?: of)?|after|since"
    r"|see(?:s|ing)|hear(?:s|ing)|watch(?:es|ing)|fears|angers|surprises|(?:afraid|scared) of) \Z",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"(?:[^.!?\n;。；]|\.(?=\d))+[.!?\n;。；]*")
_CLAUSE_START = re.compile(r"[,，]|\b(?:and|but|while|whereas)\b", re.IGNORECASE)
_FILLER = re.compile(r"\b(?:and|both|for)\b|\W", re.IGNORECASE)
_HIDDEN = "\ufffc"  # stands for each character of a mention


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    who: str | None  # None is someone who was not asked about


class People:
    """The people of one question: ids, with the attributes that describe each."""

    def __init__(self, described: Mapping[str, str]) -> None:
        self.ids = list(described)
        self._described = described
        self._words = {who: _content(text) for who, text in described.items()}
        vocabulary = "|".join([*map(re.escape, set().union(*self._words.values())), *_SAME, _HEADS])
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

    def parts(self, text: str, verbatim: bool) -> dict[str, str]:
        """Each person's part of a text. Unless `verbatim`, the words that name people are gone."""
        mentions = list(self._mentions(text))
        hidden = list(text.replace(_HIDDEN, " "))
        for mention in mentions:
            hidden[mention.start : mention.end] = _HIDDEN * (mention.end - mention.start)
        masked = "".join(hidden)
        labels = _labels(masked, mentions)
        if {who for who, _, _ in labels} >= set(self.ids) or (labels and len(self.ids) == 1):
            ends = [start for _, start, _ in labels[1:]] + [len(text)]
            spans = [(who, start, end) for (who, _, start), end in zip(labels, ends, strict=True)]
        elif len(self.ids) == 1:
            spans = [(self.ids[0], 0, len(text))]
        elif "respectively" in text:
            spans = []
        else:
            spans = list(self._by_subject(masked, mentions, labels))
        source = text if verbatim else masked.replace(f"for {_HIDDEN}", _HIDDEN * 5)
        return {
            who: "".join(pieces).replace(_HIDDEN, "").lstrip(" \n,，").strip()
            for who in self.ids
            if (pieces := _pieces(source, [(a, b) for whose, a, b in spans if whose == who]))
        }

    def _mentions(self, text: str) -> Iterator[_Mention]:
        strangers = {found.start(): found for found in _STRANGER.finditer(text)}
        found_here = []
        for found in self._mention.finditer(text):
            if found.lastgroup:
                strangers.pop(found.start(), None)
                found_here.append(_Mention(*found.span(), self._groups[found.lastgroup]))
            elif found.start() not in strangers and (mention := self._by_attributes(text, found)):
                found_here.append(mention)
        found_here += [_Mention(*found.span(), None) for found in strangers.values()]
        return iter(sorted(found_here, key=lambda mention: mention.start))

    def _by_attributes(self, text: str, phrase: re.Match[str]) -> _Mention | None:
        if not (_HEAD.search(phrase[0]) or _LABEL_END.match(text, phrase.end())):
            return None  # "he looks to the right"
        words = _content(phrase[0])
        fitting = [who for who in self.ids if words <= self._words[who]]
        if len(fitting) == 1 and words:
            return _Mention(*phrase.span(), fitting[0])
        unknown_detail = phrase[0].lower().endswith((" in", " on", " wearing", " the"))
        someone_else = len(self.ids) > 1 and (not fitting or unknown_detail)
        return _Mention(*phrase.span(), None) if someone_else else None

    def _by_subject(
        self, masked: str, mentions: list[_Mention], labels: list[tuple[str | None, int, int]]
    ) -> Iterator[tuple[str | None, int, int]]:
        """A clause is about its own subject, or else about that of the clause before."""
        at = {mention.start: mention for mention in mentions}
        label_ends = {start: end for _, start, end in labels}
        subjects: set[str | None] = set()
        for sentence in _SENTENCE.finditer(masked):
            cuts = {m.start() for m in _CLAUSE_START.finditer(masked, *sentence.span())}
            cuts |= {place for place in range(*sentence.span()) if place in label_ends}
            starts = sorted(cuts | {sentence.start()})
            since, joint, opened = sentence.start(), False, False
            for start, end in zip(starts, [*starts[1:], sentence.end()], strict=True):
                if named := self._subjects(masked, start, end, at, subjects):
                    if opened and not joint:
                        yield from ((who, since, start) for who in subjects)
                        since = start
                    since = min(label_ends.get(start, since), end)
                    subjects, opened = named | subjects if joint else named, True
                    joint = start not in label_ends and not _FILLER.sub("", masked[start:end])
                elif _FILLER.sub("", masked[start:end]):
                    joint = False
            yield from ((who, since, sentence.end()) for who in subjects)

    def _subjects(
        self, masked: str, start: int, end: int, at: dict[int, _Mention], last: set[str | None]
    ) -> set[str | None]:
        if opening := _CLAUSE_START.match(masked, start):
            start = opening.end()
        if _EVERYONE.match(masked, start, end):
            return set(self.ids)
        if _THE_OTHER.match(masked, start, end):
            rest: set[str | None] = {who for who in self.ids if who not in last}
            return rest if len(rest) == 1 else {None}
        first = masked.find(_HIDDEN, start, end)
        if first not in at or _AS_OBJECT.search(masked[max(start, first - 16) : first]):
            return set()
        return {at[first].who}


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


def _labels(masked: str, mentions: list[_Mention]) -> list[tuple[str | None, int, int]]:
    """The mentions that head a part, as in "A: ...": who, and where the label starts and ends."""
    labels: list[tuple[str | None, int, int]] = []
    for mention in mentions:
        label = _LABEL_END.match(masked, mention.end)
        lead = masked[max(0, mention.start - 16) : mention.start]
        if label is None or (labels and mention.start < labels[-1][2]) or _AS_OBJECT.search(lead):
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
