"""What POPE's results say when they are of one split, or of less."""

import pytest

from sightcheck import run, score
from support import world
from support.command import read_lines, sightcheck, write_rows


def answers_to(split):
    return [row | {"category": split, "response": "Yes"} for row in world.pope_rows(split)]


def labelled(file):
    """A published split as a log that names no image."""
    return [
        {"id": row["question_id"], "question": row["text"], "label": row["label"], "pred": "Yes"}
        for row in read_lines(file)
    ]


@pytest.mark.parametrize("benchmark", ["pope", "pope_aokvqa", "pope_gqa"])
def test_one_whole_split_is_complete(tmp_path, benchmark):
    data, rows = world.write_pope(tmp_path / "pope"), answers_to("popular")
    result = score(benchmark, rows, data=data, out=tmp_path / "out")
    assert (result.complete, result.edition, len(result.items)) == (True, "own/popular", 8)
    assert score(benchmark, tmp_path / "out", data=data).signature == result.signature
    assert score(benchmark, rows[1:], data=data).counts["missing"] == 1
    assert score(benchmark, rows + answers_to("random"), data=data).counts["missing"] == 8


def test_a_split_does_not_stand_in_a_table_as_all_of_pope(tmp_path):
    data = world.write_pope(tmp_path / "pope")
    score("pope", answers_to("popular"), data=data, out=tmp_path / "out")
    table = sightcheck("report", tmp_path / "out", "--format", "csv").out
    assert "POPE popular F1" in table


def test_a_run_that_stopped_after_one_split_is_not_complete(tmp_path):
    data = world.write_images(world.write_pope(tmp_path / "pope"))
    run("pope", world.ORACLE, data=data, out=tmp_path / "out")
    log = tmp_path / "out/pope/answers.jsonl"
    write_rows(log, [row for row in read_lines(log) if row["id"].startswith("adversarial")])
    assert score("pope", tmp_path / "out", data=data).counts["missing"] == 16


@pytest.mark.parametrize(
    ("benchmark", "answers", "data", "edition"),
    [
        ("pope", "pope/answers/llava1-popular.jsonl", "pope/questions/9000", "9000/popular"),
        ("pope", "pope/answers/llava1-popular.jsonl", "pope/questions/vcd", "9000/popular"),
        ("repope", "pope/answers/llava1-popular.jsonl", "repope", "8185/popular"),
        ("pope_gqa", "pope_gqa/answers/llava/random.jsonl.gz", "pope_gqa/questions", "seem/random"),
    ],
)
def test_a_published_split_is_named(shared, benchmark, answers, data, edition):
    result = score(benchmark, shared / answers, data=shared / data)
    assert (result.complete, result.edition, result.own_data) == (True, edition, False)


def test_a_run_on_the_published_questions_that_lacks_rows_is_incomplete():
    things = {1: "snowboard", 7: "truck"}
    rows = [
        {"id": n, "question": f"Is there a {things.get(n, 'cat')} in the image?"}
        | {"label": "yes", "response": "Yes"}
        for n in range(1, 1501)
    ]
    assert score("pope", rows).counts["missing"] == 1500
    assert score("pope", rows[:600]).complete  # a subset
    assert score("pope", rows[7:]).complete  # other questions


@pytest.mark.parametrize("edition", ["9000", "8910"])
def test_the_images_of_published_questions_need_no_naming(shared, edition):
    file = shared / f"pope/questions/{edition}/coco_pope_random.json"
    alone, with_data = (score("pope", labelled(file), data=data) for data in (None, file))
    pairs = {(a.cluster, b.cluster) for a, b in zip(alone.items, with_data.items, strict=True)}
    assert (len(pairs), len({cluster for cluster, _ in pairs})) == (500, 500)
    assert (alone.edition, alone.complete) == (f"{edition}/random", True)
    assert not any("names no images" in note for note in alone.notes)


def test_the_images_of_vlmevalkit_s_table_need_no_naming(shared):
    result = score("pope", shared / "pope/answers/vila-13b.xlsx")
    clusters = {}
    for item in result.items:
        clusters.setdefault(item.id.partition("/")[2], set()).add(item.cluster)
    assert {len(found) for found in clusters.values()} == {1}
    assert len(set().union(*clusters.values())) == 500
