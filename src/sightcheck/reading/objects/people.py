"""People whom a caption only supposes, or speaks of in general: "a cozy room for guests"."""

from sightcheck.reading.objects import english as en
from sightcheck.reading.objects.nouns import plurals, word_set


def _forms(verbs: str) -> frozenset[str]:
    """Each verb with its -s and -ing forms."""
    return frozenset(
        form
        for verb in verbs.split()
        for form in (verb, *plurals(verb), verb.removesuffix("e") + "ing")
    )


_SOMEONE = word_set("someone somebody")
# With no article, these are anyone who may come by.
_PUBLIC = word_set("""
    adults audiences beachgoers bicyclists children commuters crowds customers cyclists diners
    drivers employees families family folks friends guests hikers humans individuals kids motorists
    observers onlookers owners passengers passersby patients patrons pedestrians people players
    riders shoppers skaters skateboarders skiers snowboarders spectators students surfers swimmers
    tourists travelers travellers visitors workers
""")
# Whoever stands where the camera does
_OFF_CAMERA = word_set("observer photographer")
_ANYONE = word_set("child customer driver guest passerby pedestrian person traveler visitor")
WORDS = _PUBLIC | _SOMEONE | _OFF_CAMERA | _ANYONE | {"owner"}

_ADDRESSING = {"for", "letting", "permitting"} | _forms("""
    accommodate advise aid alert allow ask assist attract caution deter direct discourage enable
    encourage ensure entertain entice give greet guide help inform instruct invite keep lead let
    notify offer permit point prevent prompt protect provide remind require serve shelter shield
    tell transport urge warn welcome
""")
# Two words that do the same: "popular with tourists", "it signals to drivers"
_ADDRESSING_WITH = {
    "by": word_set("used frequented favored favoured enjoyed shared visited use"),
    "to": _forms("appeal belong cater indicate signal")
    | word_set("accessible available closed directions guidance information open visible warning"),
    "with": word_set("evening meal meals popular time"),
    "that": _forms("ensure imply indicate mean require signal state suggest") | {"so"},
    "among": word_set("popular"),
    "of": word_set("attention convenience needs safety"),
}
_DESCRIBING = word_set(
    "both approaching incoming local oncoming other passing potential prospective weary young"
)
_SUPPOSING = _forms("appear hint imply indicate seem suggest") | word_set(
    "if though where when perhaps possibly likely probably maybe like"
)
_PAST = word_set("""
    ate bit built cut drew forgot had has have hung just left lit lives made put set stuck threw
    took was were wrote
""")
_OWNED = word_set("arm arms face feet finger fingers foot hand hands head lap leg legs shoulder")
_VIEW = word_set("perspective point position vantage viewpoint name signature watermark eye")


def is_supposed(words: list[str], at: int) -> bool:
    """Whether the word at `at`, which is one of `WORDS`, puts nobody in the picture."""
    word = words[at]
    if word in _SOMEONE:
        return _is_unseen(words, at)
    if word in _OFF_CAMERA:
        is_viewpoint = words[at + 1] == "'" and words[at + 3] in _VIEW
        return is_viewpoint or (words[at - 1] == "the" and words[at - 2] in ("to", "from", "by"))
    if word in ("owner", "owners"):  # "waiting for its owner"
        return words[at - 2] in ("for", "to") or not _SUPPOSING.isdisjoint(words[at - 3 : at])
    if word in _ANYONE:  # "room for a person to sit"
        return words[at - 2] in _ADDRESSING and words[at - 1] == "a" and words[at + 1] == "to"
    if word in ("children", "kids") and words[at + 1] == "'":  # "a children's book"
        return words[at - 1] != "the"
    return _is_anyone(words, at)


def _is_unseen(words: list[str], at: int) -> bool:
    """As in "someone has painted it" and "as if someone lives here"."""
    before, _, after, then = words[at - 1 : at + 3]
    if after == "'":  # "someone's kitchen"
        return _OWNED.isdisjoint(words[at + 3 : at + 5])
    lead = words[at - 2] if before == "that" else before
    if lead in _SUPPOSING or lead in _ADDRESSING or lead in ("or", "by", "to"):
        return True
    if after in ("appears", "seems"):
        return words[at + 3] == "have"
    if after.endswith("ly"):
        after, then = then, words[at + 3]
    if after in ("has", "had") and then in en.DETERMINERS:  # "someone has a hand on it"
        return False
    is_past = after.endswith("ed") and then not in en.PREPOSITIONS  # not "someone dressed in red"
    return after in _PAST or is_past or _may(words, at)


def _is_anyone(words: list[str], at: int) -> bool:
    """As in "it warns drivers and cyclists" and "where visitors can rest"."""
    first = at
    while words[first - 1] in ("and", "or", ",") and at - first < 6:
        earlier = first - 2 - (words[first - 2] == ",")
        if words[earlier] not in _PUBLIC:
            break
        first = earlier
    first -= words[first - 1] in _DESCRIBING
    earlier_word, before = words[first - 2 : first]
    if before in _ADDRESSING or earlier_word in _ADDRESSING_WITH.get(before, ()):
        return True
    if before == "where" and words[at + 1] not in ("are", "and") and words[at + 2] != "be":
        return True
    last = at + 2 if words[at + 1] in ("and", "or") and words[at + 2] in _PUBLIC else at
    is_bare = before == "that" or before not in en.DETERMINERS
    return is_bare and _may(words, last) and words[last + 2] != "be"


def _may(words: list[str], at: int) -> bool:
    """Whether the verb says what may or must be. "Can be seen" says what is."""
    return words[at + 1] in en.MODALS and "seen" not in words[at + 3 : at + 5]
