"""Whom each clause is about, in prose that speaks of several people."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

HEADS = (
    "person|one|man|woman|guy|lady|girl|boy|child|male|female|speaker|character|individual|subject"
)
HIDDEN = "\ufffc"  # stands for each character of a mention
AS_OBJECT = re.compile(
    r"\b(?:at|to|with|by|towards?|from|than|about|(?:un)?like|when|because(?: of)?|after|since"
    r"|see(?:s|ing)|hear(?:s|ing)|watch(?:es|ing)|fears|angers|surprises|(?:afraid|scared) of) \Z",
    re.IGNORECASE,
)

_NAME = f"{HIDDEN}+(?!{HIDDEN})"
_SENTENCE = re.compile(r"(?:[^.!?\n;。；]|\.(?=\d))+[.!?\n;。；]*")
_CLAUSE_START = re.compile(
    rf"[,，]|:(?= {HIDDEN})|\b(?:and|but|while|whereas|as(?= (?:does|did|is|will) ))\b",
    re.IGNORECASE,
)
_FILLER = re.compile(r"\b(?:and|both|for|only)\b|\W", re.IGNORECASE)
_PLURALS = {"men": "man", "women": "woman", "boys": "boy", "girls": "girl"}
_GROUP = re.compile(
    r"\W{0,4}(?:(?:(?P<two>(?:for )?both|neither|the two)"
    r"|all(?= (?:of )?(?:the|them|people|three| ))"
    rf"|every(?:one|body)|nobody|no one|they)\b|the(?= (?:{'|'.join(_PLURALS)})\b))"
    rf"(?:(?: of)?(?: the)?(?: two| three)? (?P<kind>{'|'.join(_PLURALS)})\b)?",
    re.IGNORECASE,
)
_LISTED = re.compile(rf"\W{{0,4}}(?:(?:for )?both {HIDDEN}|neither {_NAME} nor )", re.IGNORECASE)
_THE_OTHER = re.compile(rf"\W{{0,4}}the other(?: (?:{HEADS}))?\b", re.IGNORECASE)
_THE_REST = re.compile(
    r"\W{0,4}(?:(?:all )?the (?:others|other two|rest(?! of the))"
    r"|(?:everyone|everybody|nobody|no one) else)\b",
    re.IGNORECASE,
)
_PRONOUN = re.compile(r" {0,4}(?:then )?(?:(?P<male>he|his)|she|her)\b", re.IGNORECASE)
_MALE, _FEMALE = {"man", "boy"}, {"woman", "girl"}
_ECHO = re.compile(
    rf"\W{{0,3}}(?:(?:and )?(?:so|as|neither|nor) (?:does|did|is|will) {_NAME}(?:['’]s)?"
    rf"|(?:and )?{_NAME}(?: does| did| is| will)?,? (?:too|as well))"
    r"(?= ?(?:[.!;\n]|\Z|,? (?:but|while|whereas)\b))",
    re.IGNORECASE,
)
_EXCEPT = r"\b(?:except(?: for)?|(?:apart|aside) from|excluding|other than|with the exception of)\b"
_EXCEPTION = re.compile(
    rf"(?:{_EXCEPT}|\bunlike(?= {_NAME}(?:['’]s)?(?:[,.;]|\Z))"
    rf"|\bbut(?: not)?(?= {_NAME}(?:[.;]|\Z))"
    r"|(?:(?<=everyone )|(?<=everybody )|(?<=nobody )|(?<=no one )|(?<=\ball ))(?:but|besides)\b)"
    rf"(?: {_NAME}(?: and {_NAME}){{0,8}}(?:['’]s)?)?",
    re.IGNORECASE,
)
_WHO = re.compile(r",? who(?:se)?\b")
_ONLY = re.compile(rf"(?:^|(?<=[.;,\n]))\W{{0,3}}(?:but )?only (?={HIDDEN})", re.IGNORECASE)

Who = str | None  # None is someone who was not asked about, or cannot be told
Span = tuple[Who, int, int]


@dataclass(frozen=True)
class PersonNamed:
    start: int
    end: int
    who: Who


class Clauses:
    """A clause is about its own subject, or else about that of the clause before."""

    def __init__(
        self,
        masked: str,
        mentions: list[PersonNamed],
        words: Mapping[str, set[str]],
        pronouns: bool,
    ) -> None:
        self._words = words
        self._pronouns = pronouns
        self._at = {mention.start: mention.who for mention in mentions}
        self._unnamed: set[Who] = {*words}
        self._unnamed -= {*self._at.values()}
        self._exceptions = {found.start(): found for found in _EXCEPTION.finditer(masked)}
        self._relatives = {found.end(): found for found in self._exceptions.values()}
        self._only = {found.end() for found in _ONLY.finditer(masked)}
        self._text = _EXCEPTION.sub(lambda found: " " * len(found[0]), masked)

    def spans(self, label_ends: Mapping[int, int]) -> Iterator[Span]:
        subjects: set[Who] = set()
        last = (0, 0)
        for sentence in _SENTENCE.finditer(self._text):
            cuts = {found.start() for found in _CLAUSE_START.finditer(self._text, *sentence.span())}
            cuts |= {place for place in range(*sentence.span()) if place in label_ends}
            starts = sorted(cuts | {sentence.start()})
            excepted = self._excepted(*sentence.span())
            since, joint, opened = sentence.start(), False, False
            for start, end in zip(starts, [*starts[1:], sentence.end()], strict=True):
                if echo := _ECHO.match(self._text, start):  # "and so does B"
                    echoing = self._named(*echo.span())
                    since, opened = (since if start > sentence.start() else last[0]), True
                    subjects = subjects | echoing if start > sentence.start() else echoing
                elif named := self._subjects(start, end, subjects, excepted):
                    if opened and not joint:
                        yield from ((who, since, start) for who in subjects)
                        since = start
                    since = min(label_ends.get(start, since), end)
                    subjects, opened = named | subjects if joint else named, True
                    joint = start not in label_ends and not _FILLER.sub("", self._text[start:end])
                elif _FILLER.sub("", self._text[start:end]):
                    joint = False
            yield from ((who, since, sentence.end()) for who in subjects)
            last = (max(since, sentence.start()), sentence.end())

    def contrasts(self, spans: list[Span]) -> Iterator[Span]:
        """The clauses that are said not to hold of someone: by "except", "unlike" or "only"."""
        for _, start, end in spans:
            others = self._excepted(start, end)
            if not self._only.isdisjoint(range(start, end)):
                others |= self._unnamed
            yield from ((who, start, end) for who in others)

    def _named(self, start: int, end: int) -> set[Who]:
        return {self._at[place] for place in range(start, end) if place in self._at}

    def _excepted(self, start: int, end: int) -> set[Who]:
        found = (self._exceptions.get(place) for place in range(start, end))
        return {who for match in found if match for who in self._named(*match.span()) or {None}}

    def _subjects(self, start: int, end: int, last: set[Who], excepted: set[Who]) -> set[Who]:
        text = self._text
        if start in self._relatives and _WHO.match(text, start):  # "except B, who ..."
            return self._named(*self._relatives[start].span())
        if opening := _CLAUSE_START.match(text, start):
            start = opening.end()
        if listed := _LISTED.match(text, start, end):
            return self._named(start, min(listed.end() + 1, end))
        if _THE_REST.match(text, start, end):
            return (last and self._unnamed - last) or {None}
        if group := _GROUP.match(text, start, end):
            return {None} if None in excepted else self._members(group) - excepted
        if _THE_OTHER.match(text, start, end):
            rest: set[Who] = {who for who in self._words if who not in last}
            return rest if len(rest) == 1 else {None}
        pronoun = self._pronouns and None not in last and _PRONOUN.match(text, start, end)
        if pronoun and (meant := self._only_one(_FEMALE if pronoun["male"] else _MALE)):
            return meant
        first = text.find(HIDDEN, start, end)
        if first not in self._at or AS_OBJECT.search(text[max(start, first - 16) : first]):
            return set()
        return {self._at[first]}

    def _members(self, group: re.Match[str]) -> set[Who]:
        kind = _PLURALS.get((group["kind"] or "").lower())
        members: set[Who] = {who for who, words in self._words.items() if not kind or kind in words}
        if group["two"]:
            members = members or set(self._words)
        return members if len(members) == 2 or (members and not group["two"]) else {None}

    def _only_one(self, ruled_out: set[str]) -> set[Who]:
        """The person whom a pronoun must mean, if the descriptions rule out all the others."""
        left: set[Who] = {who for who, words in self._words.items() if not words & ruled_out}
        return left if len(left) == 1 else set()
