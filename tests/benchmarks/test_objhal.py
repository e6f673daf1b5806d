import json

import pytest

from sightcheck import SightcheckError, score
from support import world
from support.command import sightcheck, write_rows
from support.results import values


@pytest.fixture
def files(tmp_path):
    asked = [
        {"image_id": n, "question": f"Describe it, in way {n}.", "image": world.embedded(n)}
        for n in (1, 2, 3)
    ]
    questions = write_rows(tmp_path / "obj_halbench_300_with_image.jsonl", asked)
    return {"data": world.write_objects(tmp_path / "truth"), "questions": questions}


def test_response_is_over_the_answers_that_name_something(files):
    said = ["Assistant: A cat and a dog.", "A bus.", "Thick fog."]  # a cat and a bus; a bus
    result = score("objhal", [{"answer": text} for text in said], **files)
    assert values(result) == pytest.approx(
        {"response": 50, "mention": 100 / 3, "chair_s": 100 / 3, "recall": 100 / 3, "length": 3}
    )
    assert result.own_data
    assert score("objhal", [{"image_id": 2, "text": "A bus."}], **files).counts["missing"] == 2


def test_each_image_is_asked_its_own_question(files, tmp_path):
    flags = ("--data", files["data"], "--option", f"questions={files['questions']}")
    done = sightcheck(
        "run", "objhal", "--model", world.ORACLE, *flags, "--out", tmp_path / "o", "--json"
    )
    assert world.calls == [(n, f"Describe it, in way {n}.") for n in (1, 2, 3)]
    assert (done.values["response"], done.values["recall"]) == (0, 100)


def test_the_scripts_output_is_scored_again_with_no_judge_and_no_coco(tmp_path):
    sentences = [
        {
            "image_id": n,
            "caption": "Two men.",
            "mscoco_gt_words": ["person"],
            "mscoco_generated_words": found,
        }
        for n, found in ((11, [["man", "person"], ["puppy", "dog"]]), (22, []))
    ]
    path = tmp_path / "hall_model.json"
    path.write_text(json.dumps({"overall_metrics": {"CHAIRs": 0.5}, "sentences": sentences}))
    found = values(score("objhal", path, protocol="official", out=tmp_path / "out"))
    assert (found["response"], found["mention"], found["chair_s"]) == (100, 50, 50)
    assert values(score("objhal", tmp_path / "out", protocol="official")) == found
    with pytest.raises(SightcheckError, match="--protocol plain reads the answers"):
        score("objhal", [{"image_id": 1, "text": "A dog.", "objects": []}], protocol="official")
