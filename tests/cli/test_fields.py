import json

import pytest

from sightcheck import Scorer, SightcheckError
from support import world
from support.command import refusal, sightcheck, write_rows

# Without its mapping, the stale `label` would be taken for the truth.
ROWS = [
    {"id": 1, "label": "no", "Truth": "yes", "response": "Yes"},
    {"id": 2, "label": "yes", "Truth": "no", "response": "No"},
]


def test_a_field_that_no_file_has_is_refused(tmp_path):
    command = ("score", "pope", write_rows(tmp_path / "a.jsonl", ROWS), "--json", "--field")
    assert sightcheck(*command, "label=Truth").values["accuracy"] == 1
    message = refusal(*command, "label=Truht")
    assert "has a field 'Truht'" in message
    assert "id, label, Truth, response" in message


@pytest.mark.parametrize("ours", ["lable", "Truth", "objects"])
def test_a_field_that_is_never_read_is_refused(tmp_path, ours):
    command = ("score", "pope", write_rows(tmp_path / "a.jsonl", ROWS), "--field", f"{ours}=Truth")
    assert f"--field {ours}=Truth has no effect" in refusal(*command)
    for score in (Scorer.__call__, Scorer.marks):
        with pytest.raises(SightcheckError, match="has no effect"):
            score(Scorer("pope", fields={ours: "Truth"}), ROWS)


@pytest.fixture
def run_both(tmp_path):
    rows = [row | {"gold": row.pop("label")} for row in world.pope_rows("random")]
    questions = write_rows(tmp_path / "questions.jsonl", rows)
    data = ("--data", f"pope={questions}", "--data", f"chair={world.write_objects(tmp_path)}")
    places = (*data, "--images", tmp_path / "images", "--out", tmp_path / "out")
    return ("run", "pope", "chair", "--model", world.ORACLE, *places, "--field", "label=gold")


def test_a_field_need_only_be_in_one_benchmark_s_files(run_both):
    pope, _ = map(json.loads, sightcheck(*run_both, "--json").out.splitlines())
    assert pope["metrics"]["f1"]["value"] == 1


def test_a_mistyped_field_stops_a_run_before_any_call(run_both):
    mistyped = (*run_both, "--field", "split=prat")
    assert "has a field 'prat'" in refusal(*mistyped)
    assert "has a field 'prat'" in refusal(*mistyped, "--dry-run")
    assert not world.calls
