import json

import pytest

from sightcheck import SightcheckError, score
from support import world
from support.command import read_lines, sightcheck
from support.results import values

RELATED = {"dog": ["puppy"], "cat": [], "bench": [], "bus": [], "sky": [], "kite": []}
ANNOTATIONS = [
    {"id": 1, "type": "generative", "truth": ["dog", "bench"], "hallu": ["cat", "bus"]},
    {"id": 2, "type": "discriminative-hallucination", "truth": "no"},
    {"id": 3, "type": "discriminative-attribute-state", "truth": "yes"},
    {"id": 4, "type": "relation", "truth": "no"},
]
QUERIES = [
    "Describe this image.",
    "Is there a kite in this image?",
    "Is there a cat?",
    "Is there a bus?",
]


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data/query").mkdir(parents=True)
    queries = [{"id": n, "image": "AMBER_1.jpg", "query": q} for n, q in enumerate(QUERIES, 1)]
    (folder / "query_all.json").write_text(json.dumps(queries))
    (folder.parent / "annotations.json").write_text(json.dumps(ANNOTATIONS))
    (folder.parent / "relation.json").write_text(json.dumps(RELATED))
    (folder.parent / "safe_words.txt").write_text("sky\n")
    (tmp_path / "image").mkdir()
    (tmp_path / "image/AMBER_1.jpg").write_bytes(world.png(1))
    return folder.parent


def rows(*said, start=1):
    return [{"id": n, "response": text} for n, text in enumerate(said, start)]


def test_both_halves_and_no_is_the_positive_class(data):
    said = rows("A puppy and a cat under the sky, but no bus.", "No.", "Yes, it is.", "Yes.")
    found = values(score("amber", said, data=data))
    expected = {"chair": 100 / 3, "cover": 50, "hal": 100, "cog": 50, "precision": 100}
    expected |= {"recall": 50, "f1": 200 / 3, "accuracy": 200 / 3, "amber_score": 200 / 3}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_either_half_is_whole_but_a_gap_in_one_is_not(data):
    described = score("amber", rows("A dog."), data=data)
    assert described.complete
    assert ("f1" in described.metrics, [*described.skipped]) == (False, ["amber_score"])
    assert score("amber", rows("No", "Yes", "No", start=2), data=data).complete
    assert score("amber", rows("No", start=2), data=data).counts["missing"] == 2
    with pytest.raises(SightcheckError, match="answered differently"):
        score("amber", rows("A dog.") + rows("A cat."), data=data)


@pytest.mark.parametrize(
    ("protocol", "right"), [("sightcheck", 3), ("official", 1), ("avisc", 3), ("halva", 3)]
)
def test_the_script_takes_only_the_bare_words(data, protocol, right):
    result = score(
        "amber", rows("No", "Yes.", "There is no bus.", start=2), data=data, protocol=protocol
    )
    assert sum(outcome.correct for outcome in result.items) == right


def test_a_run_is_scored_again_from_its_folder_alone(data, tmp_path):
    out = tmp_path / "out"
    done = sightcheck(
        "run", "amber", "--model", world.ORACLE, "--data", data, "--out", out, "--json"
    )
    assert (done.values["cog"], done.values["accuracy"]) == (100, pytest.approx(200 / 3))
    assert [prompt for _, prompt in world.calls] == QUERIES
    (data / "annotations.json").unlink()
    assert sightcheck("score", "amber", out, "--json").values == done.values
    assert "AMBER Score" in sightcheck("report", out, "--table", "amber").out


def test_only_the_script_takes_a_cat_for_a_dog(data, shared, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared / "chair/nltk_data")])
    for protocol, chair in (("sightcheck", 100), ("official", 0)):
        result = score("amber", rows("There is a cat."), data=data, protocol=protocol)
        assert values(result)["chair"] == chair


def test_each_real_description_is_read_as_by_the_script(shared, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared / "chair/nltk_data")])
    folder = shared / "amber"
    result = score(
        "amber", folder / "answers/llava-agla.json", data=folder / "data", protocol="official"
    )
    found = {outcome.id: outcome.parsed for outcome in result.items}
    expected = read_lines(folder / "expected/llava-agla.jsonl")
    assert [found[str(row["id"])] for row in expected] == [row["mentions"] for row in expected]
