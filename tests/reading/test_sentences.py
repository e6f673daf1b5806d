import pytest

from sightcheck.reading.sentences import drop_unfinished, sentence_spans


@pytest.mark.parametrize(
    "sentences",
    [
        ["A dog sleeps.", "Is it tired?", "Yes!"],
        ["Mr. Lee and Dr. Wu stand on St. Mark's square.", "They wave."],
        ["It is 3.5 m tall and costs $4.99.", "There are 2.", "Both are red."],
        ["Fruit, e.g. Fuji apples, pears, etc. on a plate.", "It is approx. 30 cm wide."],
        ["Cups, plates, etc.", "The table is full."],
        ["John F. Kennedy flew the U.S. flag at 5 p.m. today.", "Bus No. 12 passed."],
        ["It shows the letter A.", "The rest is blank."],
        ['A sign reads "Stop."', "A car waits."],
        ['It says "Go!" in red... and blue.', "See example.com now."],
        ["Objects: 1. A sink.", "2. An oven"],
        ["1. A sink.", "2. An oven."],
        ["a dog sleeps.", "a cat sits."],
    ],
)
def test_sentences_on_one_line(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("", []),
        (" ...\n", []),
        ("\n Objects:\r\n1. Sink\n\n10. Oven \n", ["Objects:", "1. Sink", "10. Oven"]),
        ("On a sofa.The dog sleeps.", ["On a sofa.", "The dog sleeps."]),
        ("有一只狗。它在睡觉！", ["有一只狗。", "它在睡觉！"]),
    ],
)
def test_other_breaks(text, sentences):
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("A dog sleeps. There is also a", "A dog sleeps."),
        ("A dog sleeps.\n\nIt is 3.5", "A dog sleeps."),
        ("1. A sink.\n2.", "1. A sink."),
        ('A dog. It says "Hi."\n', 'A dog. It says "Hi."\n'),
        ("a dog on a sofa", "a dog on a sofa"),
        ("", ""),
    ],
)
def test_drop_unfinished(text, kept):
    assert drop_unfinished(text) == kept
