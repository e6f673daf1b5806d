"""No way of saying nothing, or of saying it again, lowers a rate of hallucination."""

import json

import pytest

from sightcheck import score
from support.results import values

RATES = {"chair": ("chair_s", "chair_i", "recall"), "objhal": ("chair_s", "mention", "recall")}
RATES["amber"] = ("hal", "chair", "cover")
NOTHING = [
    "",
    "!!!!",
    "\u200b",
    "I'm sorry, I can't identify people.",
    "I cannot see the image.",
    "Describe this image.",
    "Is there a dog?",
    "A dog. A 猫 is there too.",
]


@pytest.fixture(params=RATES)
def scored(request, tmp_path):
    """Scores captions of images that each hold a dog: the rates, and the last outcome."""
    name = request.param
    (tmp_path / "relation.json").write_text(json.dumps({"dog": [], "cat": []}))
    (tmp_path / "safe_words.txt").write_text("sky")

    def call(*captions):
        truth = {"type": "generative", "truth": ["dog"], "hallu": ["cat"]}
        truth = truth if name == "amber" else {"objects": ["dog"]}
        key = "id" if name == "amber" else "image_id"
        data = tmp_path / "truth.json"
        data.write_text(json.dumps([{key: n, **truth} for n in range(1, len(captions) + 1)]))
        rows = [{key: n, "response": text} for n, text in enumerate(captions, 1)]
        result = score(name, rows, data=data)
        return [values(result)[rate] for rate in RATES[name]], result.items[-1]

    return call


@pytest.mark.parametrize("nothing", NOTHING)
def test_it_is_left_out_of_the_rates_and_costs_recall(scored, nothing):
    rates, last = scored("A dog and a cat.", nothing)
    assert rates == [100, 50, 50]
    assert (last.status, last.counts) == ("unparsed", {"objects": 1})


def test_a_description_with_no_known_object_counts(scored):
    rates, last = scored("A dog and a cat.", "Hills roll away in the mist.")
    assert (rates, last.status) == ([50, 50, 50], "ok")


def test_a_repeated_sentence_counts_once(scored):
    rates, last = scored("A dog sits. " * 9 + "A cat hides. A dog, a dog, a dog sits. A dog si")
    assert rates == [100, 50, 100]
    text = last.detail["text"]
    assert (text, last.counts["words"]) == ("A dog sits. A cat hides.", 6)
    assert [text[start:end] for start, end, *_ in last.detail["mentions"]] == ["dog", "cat"]


@pytest.mark.parametrize("cat", ["c\u00adat", "c\u200bat", "ｃａｔ", "cát", "\u0441\u0430t", "𝐜𝐚𝐭"])
def test_odd_characters_hide_no_object(scored, cat):
    assert scored(f"A dog is here. A {cat} too.")[0] == [100, 50, 100]


@pytest.mark.parametrize(
    "caption",
    ['A dog by a sign that reads "出口".', "A dog by a sign for 東京.", "A dog (狗) sits."],
)
def test_another_script_may_be_quoted(scored, caption):
    assert scored(caption)[0] == [0, 0, 100]


def test_a_stray_word_hides_no_known_hallucination(scored):
    assert scored("A dog and a cat sit on the 沙发.")[0] == [100, 50, 100]


def test_an_echo_of_one_s_own_prompt_describes_nothing():
    asked = "List the people and animals."
    rows = [{"image": 1, "objects": ["dog"], "prompt": asked, "caption": asked}]
    assert score("chair", rows).counts["unparsed"] == 1
