"""Words for people that, in a text about animals, name the animals: "a calf and its mother"."""

from collections.abc import Sequence

from sightcheck.reading.objects import english as en
from sightcheck.reading.objects.nouns import looks_plural, plurals, word_set

_KIN = word_set("""
    adult baby brother child dad daughter family father female friend individual infant kid male mom
    mother newborn parent sibling sister son youngster
""")
WORDS = _KIN.union(*map(plurals, _KIN))
# With no "its" or "her", these are more often people who look at the animals.
_HUMAN = word_set("child children family families friend friends kid kids")
# So is any of them beside a tame animal: "two dogs and a baby".
_PETS = word_set("cat dog")
_TAME = _PETS | {"horse"}
_ANIMALS = _TAME | word_set("bear bird cow elephant giraffe sheep zebra")
_ELDERS = word_set("adult adults female females male males mother parent parents")
_YOUNG = word_set("baby calf chick cub duckling foal juvenile lamb little small young")
_MODIFIERS = en.SEVERAL | word_set(
    "adult baby bigger grown larger little nearby new older other own small smaller taller tiny "
    "young younger"
)
_COUNTS = en.SEVERAL | {"of"}  # "two sheep", "a flock of geese"
_LEADS_TO_OTHERS = en.PREPOSITIONS - {"as", "like", "of", "with"}


def of_animals(words: list[str], nouns: Sequence[tuple[int, str]]) -> set[int]:
    """Of the (position, class) pairs in `nouns`, the positions where a "person" is an animal."""
    positions: list[int] = []
    has_people = any(name == "person" and words[at] not in WORDS for at, name in nouns)
    animal = beast = young = person = herd = False  # What the text has named so far
    for at, name in nouns:
        if name in _ANIMALS:
            several = animal or looks_plural(words[at]) or words[at - 1] in _COUNTS
            animal, herd = True, herd or (several and name not in _TAME)
            if name not in _PETS:
                beast, young = True, young or not _YOUNG.isdisjoint(words[at - 1 : at + 2])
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
            elif words[at] in _ELDERS and (young or words[before] == "the"):  # "and the adults"
                is_animal = beast and not (has_people or person)
            else:
                is_member = words[at] not in _HUMAN and lead not in _LEADS_TO_OTHERS
                is_animal = is_member and herd and not (has_people or person)
            if is_animal:
                positions.append(at)
            else:
                person = True
    return set(positions)
