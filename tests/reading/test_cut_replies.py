"""What a reply leaves half said is unparsed, never taken for an answer."""

import pytest

from sightcheck.reading.choice import read_choice
from sightcheck.reading.emotions import read_people
from sightcheck.reading.yes_no import read_yes_no

LENGTHS = {"A": "2 m", "B": "5 m", "C": "9 m"}
WOMAN = {"A": "the woman in the green coat"}


@pytest.mark.parametrize(
    "reply",
    [
        "We add the two spans.\n\nPutting in the numbers:\n\n- $ b",
        "We use the formula.\n\n\\( b",
        "The area is given by:\n\n\\[\nA",
        "Substituting:\n\n$A =",
        "Given:\n- $a = 3$\n- $b$",
        "In the triangle we have:\n- A",
        "Given that:\n1. A",
        "Let the sides be:\na",
        "Use Pythagoras. So c",
        "The length is 2 m +",
    ],
)
def test_a_variable_at_the_cut_is_no_option(reply):
    assert read_choice(reply, LENGTHS) is None


@pytest.mark.parametrize(
    "reply",
    [
        "It is b",
        "We add the spans.\n\nb",
        "We add the spans.\n\n$B$",
        "We add the spans. The answer is:\n\n- b",
        "The spans cost 5$ each.\n\nB",
        "B. We add the spans:\n- $ a",
    ],
)
def test_an_option_beside_a_formula_is_still_read(reply):
    assert read_choice(reply, LENGTHS) == "B"


@pytest.mark.parametrize("reply", ['{"answer":["yes","no"]}', 'Answer: "yes" or "no"', "A: yes|no"])
def test_both_answers_are_none(reply):
    assert read_yes_no(reply, "Is there a dog?") is None


@pytest.mark.parametrize("task", ["NEP", "ERC", "ESI"])
@pytest.mark.parametrize(
    "reply",
    [
        '{\n "A": "EMOTION",\n "B": "FEAR",\n "C": "FEAR",',
        '{"B": "fear", "C": "fe',
        "{'A': 'LABEL', 'B': 'fear',",
        '{"A": ["fear",',
        '"A": "EMOTION", "B": "fear"',
        "A: EMOTION, B: fear",
        "Person B looks afraid.",
        "She looks surprised or",
    ],
)
def test_what_is_cut_or_anothers_is_not_her_emotion(task, reply):
    assert read_people(task, reply, WOMAN) == {}


@pytest.mark.parametrize(
    "reply",
    [
        "Her emotional state will be relieved, surprised.",
        "She will be wistful, surprised.",
        "She will be surprised and apprehensive.",
    ],
)
def test_two_emotions_are_not_one(reply):
    assert read_people("NEP", reply, WOMAN) == {}


def test_the_whole_values_of_a_cut_object_stand():
    both = {**WOMAN, "B": "the man"}
    assert read_people("NEP", '{"A": "joy", "B": "EMOTION", "C": "anger",', both) == {
        "A": "happiness"
    }
    cut = '{"A": ["fear", "anger"], "B": ["joy",'
    assert read_people("ESI", cut, both) == {"A": ("fear", "anger")}


@pytest.mark.parametrize("more", [" USER: And he? ASSISTANT: anger", "\nWhat will he feel?\nanger"])
def test_an_emotion_ends_with_its_turn(more):
    assert read_people("NEP", f"fear{more}", WOMAN) == {"A": "fear"}
