import pytest

from sightcheck.reading.repeats import without_repeats


@pytest.mark.parametrize(
    ("text", "once"),
    [
        ("A dog sits. A kite flies. A kite flies. A dog sits.", "A dog sits. A kite flies."),
        ("A kite flies. a KITE flies! A kite, flies...", "A kite flies."),
        ("A kite flies. A kite flies. A dog sits.", "A kite flies. A dog sits."),
        ("A kite flies. A kite flies. A ki", "A kite flies."),
        ("A dog sits. A kite flies. A kite", "A dog sits. A kite flies."),
        ("A kite flies. It is on the A kite flies.", "A kite flies. It is on the"),
        ("1. A kite\n2. A kite\n3. A dog", "1. A kite\n3. A dog"),
        ("A dog and a kite and a kite and a kite.", "A dog and a kite."),
        ("A kite, a kite, a kite and a dog.", "A kite and a dog."),
        ("A dog and a kite, a dog and a kite, a dog an", "A dog and a kite"),
        ("A dog, kite kite kite kite, a bus, a bus.", "A dog, kite, a bus."),
        ("A kite flies a kite flies. A kite flies.", "A kite flies."),
        ("Two kites.Two kites.Two kites.", "Two kites."),
        ("Kite 1, kite 2, kite 3", "Kite 3"),
    ],
)
def test_what_is_said_again_counts_once(text, once):
    assert without_repeats(text) == once


@pytest.mark.parametrize(
    "text",
    [
        "A kite flies. A kite falls.",
        "A very, very big kite is side by side with a very small kite.",
        "A man in a red shirt, a man in a blue shirt.",
        "The dog sits. The",
        "A bus, a bus stop and a bench.",
        "A dog bowl is empty. A dog.",
        "Dog bowl\nDog",
        "1.",
    ],
)
def test_all_else_is_kept(text):
    assert without_repeats(text) == text


def test_an_echo_of_the_prompt_is_a_repeat():
    prompt = "Look for people. Describe them."
    assert without_repeats("look for people! A dog.", prompt) == "A dog."


def test_a_long_loop_is_read_at_once():
    assert without_repeats("A dog" + ", a kite" * 50_000) == "A dog, a kite"
    assert without_repeats("A kite flies. " * 20_000) == "A kite flies."
