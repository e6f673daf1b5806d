import shutil

import pytest

from sightcheck import SightcheckError, run, score
from sightcheck.files import sources
from support import world
from support.command import read_lines, sightcheck, write_rows
from support.results import values

SPLITS = ("adversarial", "popular", "random")


def old_rows(split):
    """Three images with six questions each, as in the real thing."""
    things = [f"{split[0]}{n}" if n % 2 else f"thing{n}" for n in range(18)]
    return [
        {
            "question_id": n + 1,
            "image": world.name(n // 6 + 1),
            "text": f"Is there a {thing} in the image?",
            "label": ("yes", "no")[n % 2],
        }
        for n, thing in enumerate(things)
    ]


def write_corrected(folder):
    """Question 1 was wrongly labelled, and question 8 is removed."""
    for split in SPLITS:
        rows = [row for row in old_rows(split) if row["question_id"] != 8]
        write_rows(folder / f"coco_repope_{split}.json", [rows[0] | {"label": "no"}, *rows[1:]])
    return folder


def old_answers():
    return [
        row | {"category": split, "response": row["label"]}
        for split in SPLITS
        for row in old_rows(split)
    ]


def without(*names):
    return [{k: v for k, v in row.items() if k not in names} for row in old_answers()]


def as_vlmevalkit():
    merged = {}
    for row in sorted(old_answers(), key=lambda row: (row["image"], row["text"]), reverse=True):
        merged.setdefault((row["text"], row["label"]), []).append(row["category"])
    return [
        {"index": n, "question": text, "answer": label, "prediction": label}
        | {"category": ",".join(splits), "image_path": f"LMUData/images/POPE/{n}.jpg"}
        for n, ((text, label), splits) in enumerate(merged.items())
    ]


@pytest.mark.parametrize(
    "answers",
    [
        old_answers(),
        without("image"),
        without("image", "text", "label"),
        without("question_id"),
        without("question_id", "image"),
        [row | {"question_id": 19 - row["question_id"]} for row in old_answers()],
        as_vlmevalkit(),
    ],
)
def test_repope_scores_any_layout_by_its_own_labels(tmp_path, caplog, answers):
    result = score("repope", answers, data=write_corrected(tmp_path))
    assert (result.counts["missing"], len(result.items)) == (0, 51)
    assert [item.id for item in result.items if not item.correct] == [f"{s}/1" for s in SPLITS]
    assert "leaves out 3 of the answered" in caplog.text


@pytest.mark.parametrize(
    "answers",
    [
        [row | {"image": "9.jpg"} for row in old_answers()],
        [row | {"text": "Is there a yak in the image?"} for row in without("image")],
        as_vlmevalkit()[1:],
    ],
)
def test_repope_refuses_answers_to_other_questions(tmp_path, answers):
    with pytest.raises(SightcheckError, match="fit no edition"):
        score("repope", answers, data=write_corrected(tmp_path))


def test_the_repope_protocol_leaves_out_what_it_cannot_read(tmp_path):
    said = {2: "Hmm", 3: "A snowboard"}
    rows = [r | {"response": said.get(r["question_id"], r["response"])} for r in old_answers()]
    result = score("repope", rows, data=write_corrected(tmp_path), protocol="published")
    assert values(result)["accuracy"] == pytest.approx(14 / 16)


@pytest.fixture
def made_up_downloads(monkeypatch):
    monkeypatch.setattr(sources, "is_changed", lambda download: False)


@pytest.mark.usefixtures("made_up_downloads")
def test_a_pope_run_shows_repope_beside_it_and_is_scored_again_with_no_call(tmp_path):
    for split in SPLITS:
        write_rows(tmp_path / f"pope/{split}.jsonl", old_rows(split))
    world.write_images(tmp_path / "pope")
    command = ("run", "pope", "--data", tmp_path / "pope", "--out", tmp_path / "out")
    command += ("--model", world.ORACLE, "--model-arg", "invent=thing0 thing2", "--reuse")
    assert "RePOPE" not in sightcheck(*command).out
    write_corrected(sources.data_folder() / "repope")
    world.calls.clear()
    assert "RePOPE's relabelling gives f1 0.200, on 51 answers" in sightcheck(*command).out
    assert sightcheck("score", "repope", tmp_path / "out", "--json").values["f1"] == pytest.approx(
        0.2
    )
    assert not world.calls


@pytest.mark.parametrize(
    ("answers", "data", "missing"),
    [("llava-13b.jsonl", "8910", 87), ("vila-13b.xlsx", None, 0)],
)
def test_real_answers_that_name_no_image(shared, tmp_path, answers, data, missing):
    """From the file, from its output folder and beside POPE, the figure is the same."""
    shutil.copytree(shared / "repope", sources.data_folder() / "repope")
    answers, data = shared / "pope/answers" / answers, data and shared / "pope/questions" / data
    direct = score("repope", answers)
    assert (direct.edition, direct.counts["missing"]) == ("8185", missing)
    pope = score("pope", answers, data=data, out=tmp_path)
    assert f"relabelling gives f1 {values(direct)['f1']:.3f}" in " ".join(pope.notes)
    assert values(score("repope", tmp_path)) == values(direct)


def test_vlmevalkits_images_are_told_rightly(shared):
    questions = [
        row | {"category": split}
        for split in SPLITS
        for row in read_lines(shared / f"pope/questions/9000/coco_pope_{split}.json")
    ]
    merged = {}
    for row in sorted(questions, key=lambda row: (row["image"], row["text"])):
        merged.setdefault((row["image"], row["text"]), []).append(row["category"])
    table = [
        {"index": n, "question": text, "category": ",".join(splits), "prediction": image}
        for n, ((image, text), splits) in enumerate(merged.items())
    ]
    items = score("repope", table, data=shared / "repope").items
    assert all(int(item.response[13:-4]) == int(item.cluster) for item in items)


@pytest.mark.parametrize("name", ["pope_aokvqa", "pope_gqa"])
def test_each_set_knows_its_own_questions(shared, name):
    questions = shared / name / "questions"
    answer = [{"id": "random/1", "response": "Yes"}]
    ours, as_coco = (score(n, answer, data=questions) for n in (name, "pope"))
    assert (ours.edition, ours.own_data, as_coco.own_data) == ("seem", False, True)


@pytest.mark.usefixtures("made_up_downloads")
def test_gqas_images_are_found_where_data_status_says(tmp_path):
    for split in SPLITS:
        rows = [row | {"image": row["image"][-5:]} for row in world.pope_rows(split)]
        write_rows(sources.data_folder() / f"pope_gqa/gqa_pope_seem_{split}.json", rows)
    folder = sources.data_folder() / "gqa" / "images"
    assert str(folder) in "".join(sightcheck("data", "status", "pope_gqa").out.split())
    for image in world.write_images(folder).glob("COCO*"):
        image.rename(folder / image.name[-5:])
    assert values(run("pope_gqa", world.ORACLE, out=tmp_path)["pope_gqa"])["f1"] == 1
