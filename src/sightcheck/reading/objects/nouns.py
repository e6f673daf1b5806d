"""The forms of an English noun: its plural, its singular, its article and a question about it."""

import re

_IRREGULAR = {
    "person": "people",
    "man": "men",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "foot": "feet",
    "tooth": "teeth",
    "ox": "oxen",
    "cactus": "cacti",
    "fungus": "fungi",
    "passerby": "passersby",
    "fe": "ves",
    "f": "ves",
}
_IRREGULAR_ENDINGS = tuple(_IRREGULAR)
_SINGULAR_OF = {plural: one for one, plural in _IRREGULAR.items() if plural != "ves"} | {
    "women": "woman"
}


def word_set(listed: str) -> frozenset[str]:
    """The words of a list written out with spaces."""
    return frozenset(listed.split())


# Without its s, each of these is another thing.
_ONLY_PLURAL = word_set("""
    binoculars blinds braces briefs cattle clothes eyeglasses fries glasses goggles greens jeans
    overalls pajamas pants pliers shades shorts sunglasses sweats tights tongs trunks woods
""")
_PLURAL_IN_S = word_set("skis taxis menus bikinis kiwis emus tutus zucchinis chilis saris")
_SINGULAR_IN_S = word_set("atlas canvas christmas gas lens pancreas rhinoceros series thermos")
_UNCOUNTED = word_set("""
    aluminum artwork asparagus asphalt bacon baggage bamboo bedding beef beer bread broccoli butter
    cardboard cauliflower celery cement cereal charcoal cheese chocolate clothing coffee cola
    concrete corn cream cutlery detergent dirt dough equipment fabric fire flour fog foil foliage
    food footwear frosting fruit fur furniture garbage garlic gas ginger graffiti grass gravel
    ground hair ham hay honey hummus ice icing jam jewellery jewelry juice ketchup kale laundry
    leather lettuce lightning litter lotion luggage machinery makeup meat metal milk money moss mud
    mustard oil paint paper parsley pasta pavement plastic popcorn pork rain rice salt sand
    sauce seafood seaweed shampoo signage silverware sky smoke snow soap soil soup spaghetti spinach
    steam sugar sunlight sushi syrup tableware tape tea text tinfoil tofu toothpaste traffic trash
    underwear vegetation water wheat wildlife wine wood wool yogurt
""")
# "an hourglass", "a unicycle", and letters said one by one: "an SUV", "a USB stick"
_VOWEL_SOUND = re.compile(
    r"(?!uni(?!n|d|m)|u[bkrst][aeiou]|usb|ufo|u\b|eu|ewe|one\b)[aeiou]|hour|hono|heir|8|1[18]\b"
    r"|(?:[fhlmnrsx][bcdfgjklmnpqstvxz]*|suv|led|hdmi|mri|slr)(?![a-z])"
)
_NOTE = re.compile(r" ?\([^()]*\)")
_HEAD = re.compile(r"[a-z]+(?= (?:of|with|in|on|for) )|[a-z]+\Z")


def looks_plural(word: str) -> bool:
    """Whether `word` ends as a plural noun does, or a verb after a singular one."""
    return word.endswith("s") and not word.endswith(("ss", "us", "is"))


def is_plural(noun: str) -> bool:
    """Whether a word that is known to be a noun is in the plural."""
    listed = noun in _SINGULAR_OF or noun in _ONLY_PLURAL or noun in _PLURAL_IN_S
    return listed or (looks_plural(noun) and noun not in _SINGULAR_IN_S)


def plurals(word: str) -> list[str]:
    """The spellings that the plural of `word` may have. One that is no word never matches."""
    if word.endswith(("s", "x", "z", "ch", "sh")):
        forms = [word + "es", word + "ses"] if word.endswith("us") else [word + "es"]
    elif word.endswith("y") and word[-2:-1] not in "aeiou":
        forms = [word[:-1] + "ies"]
    else:
        forms = [word + "s", word + "es"] if word.endswith("o") else [word + "s"]
    if word.endswith(_IRREGULAR_ENDINGS):
        ending = next(filter(word.endswith, _IRREGULAR_ENDINGS))
        forms.append(word.removesuffix(ending) + _IRREGULAR[ending])
    return forms


def singulars(noun: str) -> list[str]:
    """The spellings that the singular of `noun` may have, if it is a plural that has one."""
    if not is_plural(noun) or noun in _ONLY_PLURAL:
        return []
    stems = noun[:-1], noun[:-2], noun[:-3] + "y", noun[:-3] + "f", noun[:-3] + "fe"
    return [one for one in (*stems, _SINGULAR_OF.get(noun, "")) if one and noun in plurals(one)]


def names_in(label: str) -> list[str]:
    """The words in a data set's label: "Cabinet/shelf" has two, and "bow_(weapon)" is a bow."""
    return _NOTE.sub("", label.replace("_", " ")).split("/")


def existence_question(name: str) -> str:
    """As "Is there an umbrella in the image?", "Is there grass ...", "Are there skis ..."."""
    thing = " ".join(name.replace("_", " ").replace("/", " or ").split())
    plain = names_in(name)[0].strip().lower()
    head = found[0] if (found := _HEAD.search(plain)) else ""
    if is_plural(head):
        return f"Are there {thing} in the image?"
    if head in _UNCOUNTED or plain.startswith(("a ", "an ")):
        return f"Is there {thing} in the image?"
    return f"Is there {'an' if _VOWEL_SOUND.match(plain) else 'a'} {thing} in the image?"
