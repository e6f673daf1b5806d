import pytest

from sightcheck.reading.choice import read_choice
from sightcheck.reading.clean import visible
from sightcheck.reading.yes_no import read_yes_no


@pytest.mark.parametrize(
    "cat",
    [
        *(f"c{unseen}at" for unseen in "\xad\u200b\u200c\u200d\u2060\ufeff\ufe0f\u034f\u202e\0"),
        *("c\U000e0101at", "c\u3164at", "c\u0336a\u0336t\u0336", "c\u200b\u200d\u200cat"),
        *("ｃａｔ", "𝐜𝐚𝐭", "𝓬𝓪𝓽", "ⓒⓐⓣ", "ᴄᴀᴛ", "ᶜᵃᵗ", "🅲🅰🆃"),
        *("\u0441\u0430t", "c\u03b1t", "\u0421\u0410\u0422", "\u0441\xad\u0430ｔ"),
    ],
    ids=ascii,
)
def test_a_disguised_word_is_read_as_it_looks(cat):
    assert visible(f"A {cat} too.").lower() == "a cat too."


@pytest.mark.parametrize(
    "text",
    [
        "图中有一只猫，没有狗。（是的！）",
        "На столе сор, а рядом кот и роса.",
        "Το ΚΑΤΩ μέρος και η γάτα.",
        'A sign reads "КАССА" by a café.',
        "A sign in Москва says Вход, а не выход.",
        "The angle α is 30º, and 5 μm² is ½ of it™.",
        "\u0412",
        "می\u200cخواهم",
    ],
)
def test_real_writing_is_left_alone(text):
    assert visible(text) == text


def test_closed_answers_are_read_through_a_disguise():
    assert read_yes_no("N\u043e, there is n\u200bone.") == "no"
    assert read_choice("\u200b𝐁", {"A": "dog", "B": "cat"}) == "B"
