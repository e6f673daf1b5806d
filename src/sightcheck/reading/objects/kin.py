"""Words for people that, in a text about animals, name the animals: "a calf and its mother"."""

from collections.abc import Sequence

from sightcheck.reading.objects import english as en
from sightcheck.reading.objects.vocabulary import plurals

_KIN = en.word_set("""
    adult baby brother child dad daughter family father female friend individual infant kid male mom
    mother newborn parent sibling sister son youngster
""")
WORDS = _KIN.union(*map(plurals, _KIN))
# With no "its" or "her", these are more often people who look at the animals.
_HUMAN = en.word_set("child children family families friend friends kid kids")
# So is any of them beside a tame animal: "two dogs and a baby".
_TAME = en.word_set("cat dog horse")
_ANIMALS = _TAME | en.word_set("bear bird cow elephant giraffe sheep zebra")
_MODIFIERS = en.SEVERAL | en.word_set("adult baby little new own small smaller tiny young younger")
_COUNTS = en.SEVERAL | {"of"}  # "two sheep", "a flock of geese"
_LEADS_TO_OTHERS = en.PREPOSITIONS - {"as", "like", "of", "with"}


def of_animals(words: list[str], nouns: Sequence[tuple[int, str]]) -> set[int]:
    """Of the (position, class) pairs in `nouns`, the positions where a "person" is an animal."""
    positions: list[int] = []
    has_people = any(name == "person" and words[at] not in WORDS for at, name in nouns)
    animal = person = herd = False  # What the text has named so far
    for at, name in nouns:
        if name in _ANIMALS:
            several = animal or en.looks_plural(words[at]) or words[at - 1] in _COUNTS
            animal, herd = True, herd or (several and name not in _TAME)
        elif name == "person":
            before = at - 1
            while words[before] in _MODIFIERS:
                before -= 1
            lead = words[before - (words[before] in en.DETERMINERS)]
            if words[at] not in WORDS:
                is_animal = False
            elif words[before] == "its":
                is_animal = animal or not person
            elif words[before] in ("her", "his", "their"):
                is_animal = animal and not person
            elif lead == "and" and positions and at - positions[-1] <= 3:  # "a mother and child"
                is_animal = True
            else:
                is_member = words[at] not in _HUMAN and lead not in _LEADS_TO_OTHERS
                is_animal = is_member and herd and not (has_people or person)
            if is_animal:
                positions.append(at)
            else:
                person = True
    return set(positions)
