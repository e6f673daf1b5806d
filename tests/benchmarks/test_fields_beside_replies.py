"""Prose beside a bare prediction is the reply only if the prediction was read from it."""

import pytest

from sightcheck import SightcheckError, score

WORDS = ("yes", "no")


def rows(more):
    """`more` gets the label and what the model said, which is wrong one time in five."""
    return [
        {"id": n, "image": f"{n}.jpg", "question": "Is there a dog in the image?"}
        | more(WORDS[n % 2], WORDS[(n + (n % 5 == 0)) % 2])
        for n in range(20)
    ]


@pytest.mark.parametrize(
    "beside",
    [
        lambda label, said: {"answer": f"{label.title()}, as the annotations have it."},
        lambda label, said: {"text": "A dog plays in a park."},
        lambda label, said: {"caption_output": "A dog plays in a park."},
        lambda label, said: {"output": f"{said.title()}, I think."},
    ],
    ids=["the truth in words", "a caption", "a generated caption", "the reply"],
)
def test_only_the_reply_is_scored(beside):
    given = rows(lambda label, said: {"label": label, "prediction": said, **beside(label, said)})
    assert score("pope", given).metrics["accuracy"].value == 0.8


def test_labels_that_the_files_own_marks_contradict_are_refused():
    given = rows(lambda label, said: {"answer": said, "output": said, "correct": said == label})
    with pytest.raises(SightcheckError, match="--data"):
        score("pope", given)
