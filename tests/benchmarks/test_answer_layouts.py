"""Files that hold more than one reply, label or id are read from the right field, or refused."""

import json

import pytest

from sightcheck import Scorer, SightcheckError, score
from support import world
from support.command import sightcheck, write_rows
from support.results import values

KITE = "A kite is flying over the north field."
SHORT, LONG = "A cat rests.", "A cat rests. A dog lies near it."


def questions(count):
    return [
        {"question_id": n, "image": f"{n // 2}.jpg", "question": f"Is there a thing{n}?"}
        | {"label": ("yes", "no")[n % 2]}
        for n in range(count)
    ]


def read_by_a_script(count, reply, reading="answer"):
    """Two replies in three are right."""
    rows = []
    for row in questions(count):
        said = "yes" if row["question_id"] % 6 < 3 else "no"
        del row["label"]
        rows.append(row | {reading: said, reply: f"{said.title()}, as I see it."})
    return rows


@pytest.mark.parametrize(
    ("count", "reply"), [(6, "raw_output"), (6, "raw_answer"), (30, "response"), (30, "output")]
)
def test_a_script_s_reading_is_not_the_label(tmp_path, count, reply):
    rows, data = read_by_a_script(count, reply), write_rows(tmp_path / "q.jsonl", questions(count))
    for benchmark in ("pope", "yesno"):
        assert values(score(benchmark, rows, data=data))["accuracy"] == pytest.approx(2 / 3)
        with pytest.raises(SightcheckError, match="looks like a reading of the reply"):
            score(benchmark, rows)
        assert values(score(benchmark, rows, fields={"label": "answer"}))["accuracy"] == 1
    assert all(outcome.correct for outcome in Scorer("pope").marks(rows))


def test_a_script_that_slips_is_still_a_script():
    rows = read_by_a_script(120, "response")
    rows[0]["answer"] = "no"
    rows[1] |= {"answer": "no", "response": KITE}
    with pytest.raises(SightcheckError, match="looks like a reading"):
        score("pope", rows)


def test_a_script_s_letters_are_not_the_label():
    rows = [
        {"question": f"Which is {n}?", "A": "cat", "B": "dog", "answer": letter}
        | {"response": f"It is {letter}."}
        for n, letter in enumerate("AB" * 12)
    ]
    with pytest.raises(SightcheckError, match="looks like a reading"):
        score("choice", rows)


@pytest.mark.parametrize("reading", ["answer", "label"])
@pytest.mark.parametrize("truth", ["target", "gt"])
def test_the_truth_is_taken_where_it_stands_beside_the_reading(reading, truth):
    rows = zip(read_by_a_script(6, "response", reading), questions(6), strict=True)
    result = score("pope", [row | {truth: asked["label"]} for row, asked in rows])
    assert values(result)["accuracy"] == pytest.approx(2 / 3)


def test_real_labels_named_answer_are_kept():
    rows = zip(read_by_a_script(30, "raw_output"), questions(30), strict=True)
    result = score("pope", [row | {"answer": asked["label"]} for row, asked in rows])
    assert values(result)["accuracy"] == pytest.approx(2 / 3)
    assert values(score("pope", read_by_a_script(30, "prediction")))["accuracy"] == 1


@pytest.mark.parametrize("reading", ["prediction", "pred", "pred_answer", "model_answer"])
@pytest.mark.parametrize(
    "reply", ["raw_answer", "raw", "response_raw", "full_response", "output", "text", "answer"]
)
def test_the_reply_is_read_and_not_what_a_script_made_of_it(reading, reply):
    asked = {"question": "Is there a kite in the image?", "ground_truth": "yes"}
    assert score("pope", [asked | {reply: KITE, reading: "no"}]).items[0].correct


@pytest.mark.parametrize(
    "beside",
    [
        {"text": "The dog is brown."},
        {"raw_question": "Is it a dog?"},
        {"raw_response": '{"id": "c-1", "usage": 3}'},
        {"judge_response": "No, that is wrong."},
        {"caption": "No dog is here."},
    ],
)
def test_other_prose_does_not_displace_a_bare_reply(beside):
    assert score("pope", [{"label": "yes", "prediction": "Yes", **beside}]).items[0].correct


@pytest.mark.parametrize(
    "replies",
    [
        {"response_32": SHORT, "response_400": LONG},
        {"output_64": SHORT[:9], "output_512": LONG},
        {"short_caption": SHORT, "long_caption": LONG},
        {"caption": SHORT, "caption_512": LONG},
        {"response": SHORT, "prediction": LONG},
        {"responses": {"32": SHORT, "400": LONG}},
    ],
)
def test_replies_of_several_lengths_are_refused(tmp_path, replies):
    data, rows = world.write_objects(tmp_path), [{"image_id": 1, **replies}]
    with pytest.raises(SightcheckError, match="--field response="):
        score("chair", rows, data=data)
    name = [*replies][-1] if len(replies) > 1 else "responses.400"
    assert score("chair", rows, data=data, fields={"response": name}).items[0].response == LONG


@pytest.mark.parametrize(
    "nested",
    [
        lambda about: {"metadata": about},
        lambda about: {"sample_metadata": about},
        lambda about: {"metadata": json.dumps(about)},
        lambda about: {f"metadata.{name}": value for name, value in about.items()},
        lambda about: {"extra_info": {"id": about["question_id"], "gt": about["answer"]}},
    ],
)
@pytest.mark.parametrize("reply", ["model_output", "text", "answer"])
def test_the_id_and_label_are_found_under_metadata(tmp_path, nested, reply):
    rows = [
        {"index": n, reply: "Yes", **nested({"question_id": row["question_id"], "answer": label})}
        for n, row in enumerate(questions(2)[::-1])
        for label in [row["label"].upper()]
    ]
    for data in (None, write_rows(tmp_path / "q.jsonl", questions(2))):
        result = score("pope", rows, data=data)
        assert {item.id: item.correct for item in result.items} == {"0": True, "1": False}


def test_a_reply_s_own_id_is_not_its_question_s():
    row = {"index": 4, "label": "no", "response": "No", "response_metadata": {"id": "c-1"}}
    assert score("pope", [row]).items[0].id == "4"


def logged(numbers, **cells):
    return [
        {"doc_id": n, "doc": {"question_id": n, "image_id": n + 1}, "target": "yes"} | cells
        for n in numbers
    ]


@pytest.mark.parametrize("benchmark", ["pope", "yesno", "chair"])
def test_rows_that_a_log_lacks_are_missing(tmp_path, benchmark):
    log = write_rows(tmp_path / "a.jsonl", logged([0, 3], filtered_resps="Yes, a cat.", input="Hm"))
    data = ("--data", world.write_objects(tmp_path)) if benchmark == "chair" else ()
    out = tmp_path / "out"
    for source in ((log, *data, "--out", out), (out,), (out, *data)):
        counts = sightcheck("score", benchmark, *source, "--json", status=3).json["counts"]
        assert (counts["items"], counts["missing"]) == (4, 2)


def test_the_shards_of_a_log_fill_each_other_s_gaps(tmp_path):
    for rank in (0, 1):
        write_rows(tmp_path / f"{rank}.jsonl", logged(range(rank, 6, 2), filtered_resps="Yes"))
    assert score("pope", tmp_path).complete
    assert score("pope", tmp_path / "1.jsonl").counts["missing"] == 3


@pytest.mark.parametrize("name", ["more/answers.jsonl", "part_2.jsonl.bz2", "part_2.txt"])
def test_answers_that_a_folder_would_leave_out_are_refused(tmp_path, name):
    first, second = (row | {"response": "Yes"} for row in questions(2))
    write_rows(tmp_path / "part_1.jsonl", [first])
    write_rows(tmp_path / "part_1.pkl", [first])
    assert score("pope", tmp_path).complete
    write_rows(tmp_path / name, [second])
    with pytest.raises(SightcheckError, match=f"{name} seems to hold more answers"):
        score("pope", tmp_path)


def test_a_row_with_a_label_and_no_reply_is_not_dropped():
    with pytest.raises(SightcheckError, match="row 2: it has no response"):
        score("pope", [{"label": "yes", "response": "Yes"}, {"label": "no"}])


def test_bare_replies_take_their_order_only_from_one_file(tmp_path):
    data = world.write_pope(tmp_path)
    rows = [{"response": row["label"]} for row in world.pope_rows("random")]
    assert values(score("pope", rows, data=data / "coco_pope_random.json"))["f1"] == 1
    with pytest.raises(SightcheckError, match="its place among the questions is unknown"):
        score("pope", rows * 3, data=data)
