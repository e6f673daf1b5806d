import pyarrow
import pyarrow.parquet
import pytest

from sightcheck import SightcheckError, run, score
from support import world
from support.command import read_lines, refusal, sightcheck, write_rows
from support.results import values

OFFSETS = {"adversarial": 0, "random": 10_000_000, "popular": 20_000_000}


@pytest.fixture
def data(tmp_path):
    return world.write_pope(tmp_path / "pope")


def llava_answers():
    return [
        {"question_id": row["question_id"] + offset, "prompt": row["text"], "text": row["label"]}
        for split, offset in OFFSETS.items()
        for row in world.pope_rows(split)
    ]


def labelled(*pairs):
    return [{"id": n, "label": label, "response": said} for n, (label, said) in enumerate(pairs)]


def test_metrics_are_means_over_splits_and_f1_pooled_is_not():
    right = [row | {"split": "random"} for row in labelled(("yes", "Yes"), ("no", "No"))]
    mixed = labelled(("yes", "Yes"), ("yes", "No"), ("no", "Yes"), ("no", "Yes"))
    result = score("pope", right + [row | {"split": "popular"} for row in mixed])
    assert values(result) == pytest.approx(
        {
            "f1": 0.7,
            "accuracy": 0.625,
            "precision": 2 / 3,
            "recall": 0.75,
            "yes_ratio": 0.625,
            "f1_pooled": 4 / 7,
            "false_yes_rate": 0.5,
            "d_prime": (1.348980 - 0.967422) / 2,
            "criterion": -0.967422 / 4,
        },
        abs=1e-6,
    )


@pytest.mark.parametrize(
    ("protocol", "f1", "accuracy", "unparsed"),
    [("sightcheck", 0.5, 1 / 3, 2), ("vlmevalkit", 2 / 3, 1 / 3, 2), ("official", 0.8, 2 / 3, 0)],
)
def test_unparsed_is_the_wrong_answer(protocol, f1, accuracy, unparsed):
    result = score(
        "pope", labelled(("yes", "Yes"), ("yes", "Hmm"), ("no", "Hmm")), protocol=protocol
    )
    assert (values(result)["f1"], values(result)["accuracy"]) == pytest.approx((f1, accuracy))
    assert result.counts["unparsed"] == unparsed


def test_undefined_is_null():
    assert values(score("pope", labelled(("no", "No"))))["precision"] is None


def test_a_refusal_is_no_yes_even_where_silence_is():
    rows = [{"id": 1, "label": "yes", "response": "No, I cannot help.", "finish": "refused"}]
    assert score("pope", rows, protocol="official").items[0].status == "unparsed"


def test_llava_numbering_in_any_order(data):
    result = score("pope", llava_answers()[::-1], data=data)
    assert (result.complete, values(result)["f1"], result.items[0].id) == (True, 1, "adversarial/1")


def test_split_is_found_from_the_questions_or_the_file_name(data, tmp_path):
    rows = [row | {"answer": row.pop("label")} for row in world.pope_rows("popular")]
    assert list(score("pope", rows, data=data).slices["split"]) == ["popular"]
    bare = [{"question_id": row["question_id"], "text": row["answer"]} for row in rows]
    with pytest.raises(SightcheckError, match="fit both"):
        score("pope", bare, data=data)
    named = write_rows(tmp_path / "llava_random.jsonl", bare)
    assert list(score("pope", named, data=data).slices["split"]) == ["random"]


def test_rows_without_ids_pair_by_position_only_if_they_fit(data):
    file = data / "coco_pope_random.json"
    rows = [{"question": row["text"], "answer": row["label"]} for row in read_lines(file)]
    assert values(score("pope", rows, data=file))["f1"] == 1
    with pytest.raises(SightcheckError, match="7 answers for 8 questions"):
        score("pope", rows[1:], data=file)
    with pytest.raises(SightcheckError, match="not the question at its position"):
        score("pope", rows[::-1], data=file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"question_id": 99}, "line 25: its id is unknown"),
        ({"text": "no"}, "line 25: adversarial/1 was answered differently at "),
        ({"prompt": "Is there a zebra in the image?"}, "line 25: the data asks 'Is there a cat"),
        ({"image": "COCO_val2014_000000000009.jpg"}, "of image 1"),
        ({"question_id": None}, "line 25: it has no id"),
    ],
)
def test_joins_are_checked(data, tmp_path, change, message):
    rows = llava_answers()
    assert message in refusal(
        "score", "pope", write_rows(tmp_path / "a.jsonl", [*rows, rows[0] | change]), "--data", data
    )


def test_missing_and_failed_answers_are_counted_not_scored(data, tmp_path):
    rows = llava_answers()[3:]
    rows[0]["text"], rows[1]["text"] = None, "Failed to obtain answer via API."
    command = ("score", "pope", write_rows(tmp_path / "a.jsonl", rows + rows[-1:]), "--data", data)
    done = sightcheck(*command, "--json", status=3)
    assert done.json["counts"] == {"items": 24, "unparsed": 0, "failed": 2, "missing": 3}
    assert (done.json["complete"], done.values["accuracy"]) == (False, 1)
    assert "INCOMPLETE" in sightcheck(*command, "--allow-partial").out


def test_the_questions_are_not_taken_for_answers(data):
    assert "file of questions" in refusal(
        "score", "pope", data / "coco_pope_random.json", "--data", data
    )


def test_an_unusual_field_can_be_named(data, tmp_path):
    rows = [{"qid": row["question_id"], "said": row["text"]} for row in llava_answers()]
    command = ("score", "pope", write_rows(tmp_path / "a.jsonl", rows), "--data", data, "--json")
    assert "--field response=NAME" in refusal(*command)
    assert sightcheck(*command, "--field", "response=said", "--field", "id=qid").values["f1"] == 1


def test_lmms_eval_logs_of_three_splits_in_one_file(data, tmp_path):
    rows = [row for split in OFFSETS for row in world.pope_rows(split)]
    log = [
        {
            "doc_id": n,
            "filtered_resps": row["label"],
            "input": row["text"],
            "pope_accuracy": {"question_id": str(row["question_id"]), "ground_truth": row["label"]},
        }
        for n, row in enumerate(rows)
    ][::-1]
    assert list(score("pope", log).slices["split"]) == ["part 1", "part 2", "part 3"]
    assert score("pope", log, data=data).complete
    assert score("pope", [*log, log[-1]]) == score("pope", log)
    assert score("pope", [*log[:15], *log[16:]], data=data).counts["missing"] == 1
    assert score("pope", [*log[:15], *log[16:]]).counts["missing"] == 1
    write_rows(tmp_path / "logs/0_results.json", [{"results": {"pope": 0.5}}])
    write_rows(tmp_path / "logs/0_samples_pope.jsonl", log)
    score("pope", tmp_path / "logs", out=tmp_path / "out")
    assert score("pope", tmp_path / "out", data=data).complete
    old = [
        {"doc": row | {"category": "random"}, "filtered_resps": ["no"], "target": row["label"]}
        for row in rows[:8]
    ]
    assert values(score("pope", old))["accuracy"] == 0.5


def test_tsv_and_parquet_hold_their_images(tmp_path):
    (tmp_path / "POPE.tsv").write_text(
        "index\timage\tquestion\tanswer\tcategory\n"
        f"0\t{world.embedded(1)}\tIs there a cat? Please answer yes or no.\tYes\trandom,popular\n"
        "1\t0\tIs there a dog? Please answer yes or no.\tNo\trandom\n"
    )
    row = {"question_id": "1", "question": "Is there a cat?", "answer": "yes", "category": "random"}
    row |= {
        "image_source": "COCO_val2014_000000000001",
        "image": {"bytes": world.png(1), "path": None},
    }
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "test.parquet")
    for file, items in (("POPE.tsv", 3), ("test.parquet", 1)):
        result = run("pope", world.ORACLE, data=tmp_path / file, out=tmp_path / str(items))["pope"]
        assert (result.counts["items"], values(result)["accuracy"]) == (items, 1)
        assert len({item.cluster for item in result.items}) == 1
    assert world.calls[-1] == (
        1,
        "Is there a cat?\nAnswer the question using a single word or phrase.",
    )


def test_warnings_and_the_published_figure(tmp_path):
    same = write_rows(tmp_path / "same.jsonl", labelled(*[("yes", "Yes"), ("no", "Yes.")] * 3))
    assert "All 6 answers are the same" in sightcheck("score", "pope", same).err
    odd = write_rows(tmp_path / "odd.jsonl", labelled(("no", "NO"), ("yes", "Yes"), ("no", "Hmm")))
    done = sightcheck("score", "pope", odd, "--show", "differing")
    assert "1 of 3 answers are unparsed" in done.err
    assert "(official) gives f1 0.500, and reads 2 of the answers differently" in done.out
    assert "response: 'NO'\n    read as: no\n    truth: no\n    published protocol: yes" in done.out


def test_other_editions_are_named(shared, tmp_path):
    answers, questions = shared / "pope/answers", shared / "pope/questions"
    bare = [
        {"id": row["question_id"], "text": row["text"]}
        for row in read_lines(answers / "llava-13b.jsonl")
    ]
    for file, edition in (
        (answers / "llava-13b.jsonl", "8,910"),
        (write_rows(tmp_path / "bare.jsonl", bare), "8,910"),
        (write_rows(tmp_path / "short.jsonl", bare[:5000]), "8,910"),
        (answers / "vila-13b.xlsx", "5,127"),
    ):
        assert (
            edition
            in refusal("score", "pope", file, "--data", questions / "9000").partition("look like")[
                2
            ]
        )


@pytest.mark.parametrize(
    "layout",
    [
        lambda row: {"question": row["text"], "answer": row["label"], "model_output": "Yes"},
        lambda row: {"text": row["text"] + " Respond in one word.", "answer": "Yes"},
        lambda row: {"text": row["text"], "prompt": row["text"], "answer": "Yes"},
        lambda row: {"text": row["text"], "pred": "Yes"},
        lambda row: {"text": "Yes", "pred": 0},
        lambda row: {"text": "Yes", "category": "coco", "split": "val2014"},
        lambda row: {"text": "Yes", "category": "coco_pope_random"},
    ],
)
def test_the_response_is_not_confused_with_its_neighbours(data, layout):
    rows = [{"question_id": row["question_id"], **layout(row)} for row in world.pope_rows("random")]
    result = score("pope", rows, data=data / "coco_pope_random.json")
    assert [item.response for item in result.items] == ["Yes"] * 8


def test_answers_that_echo_their_question_are_answers(data):
    rows = [row | {"text": f"{row['prompt']} {row['text']}"} for row in llava_answers()]
    assert values(score("pope", rows, data=data))["f1"] == 1


def test_labels_are_not_silently_taken_for_answers(data):
    rows = [{"id": row["question_id"], "answer": row["text"]} for row in llava_answers()]
    assert "equal their labels" in score("pope", rows, data=data).warnings[0]
    rows = [row | {"llava": "Yes"} for row in rows]
    with pytest.raises(SightcheckError, match="in answer or in llava"):
        score("pope", rows, data=data)
    assert values(score("pope", rows, data=data, fields={"prediction": "llava"}))["yes_ratio"] == 1


def test_only_pope_s_splits_are_splits():
    rows = [
        row | {"category": f"thing {row['id']}"} for row in labelled(("yes", "Yes"), ("no", "Yes"))
    ]
    result = score("pope", rows)
    assert (result.slices, values(result)["f1"]) == ({}, 2 / 3)


def test_a_folder_of_files_without_ids_pairs_file_by_file(data, tmp_path):
    for split in OFFSETS:
        rows = [{"question": row["text"], "answer": "Yes"} for row in world.pope_rows(split)]
        write_rows(tmp_path / "answers" / split / "answers.json", rows)
    assert score("pope", tmp_path / "answers", data=data).complete


def test_builder(tmp_path):
    held = [["dog", "frisbee"]] * 3 + [["person", "car"]] * 5 + [["dog", "apple"]]
    source = write_rows(
        tmp_path / "o.jsonl", [{"image": f"{n}.jpg", "objects": o} for n, o in enumerate(held)]
    )

    def build(folder, seed):
        sightcheck(
            "data",
            "build-pope",
            source,
            "--out",
            tmp_path / folder,
            "--per-image",
            2,
            "--seed",
            seed,
        )
        return {split: read_lines(tmp_path / folder / f"pope_{split}.jsonl") for split in OFFSETS}

    def absent(rows):
        return {
            row["text"].split()[3]
            for row in rows
            if (row["image"], row["label"]) == ("8.jpg", "no")
        }

    built = build("a", 0)
    assert built == build("b", 0) != build("c", 1)
    assert absent(built["popular"]) == {"car", "person"}
    assert "frisbee" in absent(built["adversarial"])
    for row in (row for rows in built.values() for row in rows):
        assert (row["text"].split()[3] in held[int(row["image"][0])]) == (row["label"] == "yes")
    answers = [
        row | {"split": split, "response": row["label"]}
        for split, rows in built.items()
        for row in rows
    ]
    assert values(score("pope", answers, data=tmp_path / "a"))["f1"] == 1
    assert "Lower --per-image" in refusal("data", "build-pope", source, "--out", tmp_path / "d")
