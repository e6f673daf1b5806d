import collections
import json
import pickle

import pytest

from sightcheck import Scorer, SightcheckError, run, score
from support import world
from support.command import sightcheck, write_rows
from support.results import values

CAPTIONS = [
    {"image_id": 1, "caption": "A cat on a bus. A dog and another dog watch the"},
    {"image_id": "COCO_val2014_000000000002.jpg", "caption": "A bus."},
]


class CHAIR:
    def __init__(self):
        self.imid_to_objects = collections.defaultdict(
            list, {1: {"cat", "bus"}, 2: {"bus", "kite"}}
        )


@pytest.fixture
def objects(tmp_path):
    return world.write_objects(tmp_path)


def test_every_metric(objects):
    result = score("chair", CAPTIONS, data=objects)
    wanted = {"chair_s": 50, "chair_i": 40, "chair_sentences": 100 / 3, "recall": 75, "length": 7}
    assert values(result) == pytest.approx(wanted | {"precision": 75, "f1": 75})
    assert result.items[0].parsed == ["cat", "bus", "dog", "dog"]
    assert "cut_off" in result.skipped


def test_dropping_an_unfinished_sentence_shows_in_the_signature(objects):
    result = score("chair", CAPTIONS, data=objects, drop_unfinished=True)
    assert values(result)["chair_s"] == 0
    assert "unfinished:dropped" in result.signature


def test_share_cut_off(objects):
    rows = [CAPTIONS[0] | {"finish": "cut_off"}, CAPTIONS[1] | {"finish": "ok"}]
    assert values(score("chair", rows, data=objects))["cut_off"] == 50


def test_coco_truth_adds_the_objects_in_human_captions(tmp_path):
    images = [{"id": 7, "file_name": "park.jpg"}, {"id": 8, "file_name": "empty.jpg"}]
    categories = [{"id": 18, "name": "dog"}]
    instances = {
        "images": images,
        "categories": categories,
        "annotations": [{"image_id": 7, "category_id": 18}],
    }
    captions = {
        "images": images,
        "annotations": [{"image_id": 7, "caption": "A puppy by a bench."}],
    }
    write_rows(tmp_path / "annotations/instances_val2014.json", [instances])
    write_rows(tmp_path / "annotations/captions_val2014.json", [captions])
    rows = [{"image_id": 7, "caption": "A bench."}, {"image": "a/empty.jpg", "caption": "A dog."}]
    for data in (
        tmp_path,
        tmp_path / "annotations",
        tmp_path / "annotations/instances_val2014.json",
    ):
        result = score("chair", rows, data=data)
        assert [(item.truth, item.correct) for item in result.items] == [
            (["bench", "dog"], True),
            ([], False),
        ]


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickle_gives_its_objects(tmp_path, protocol):
    (tmp_path / "chair.pkl").write_bytes(pickle.dumps(CHAIR(), protocol))
    assert values(score("chair", CAPTIONS, data=tmp_path / "chair.pkl"))["chair_i"] == 40


def test_a_pickle_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "chair.pkl").write_bytes(pickle.dumps({"imid_to_objects": Trap()}))
    with pytest.raises(SightcheckError, match="no code is run"):
        score("chair", CAPTIONS, data=tmp_path / "chair.pkl")
    assert not (tmp_path / "ran").exists()


def test_own_classes(tmp_path):
    (tmp_path / "truth.csv").write_text('image,objects\n1.jpg,"Forklift, crate"\n')
    rows = [{"image": "1.jpg", "caption": "Two lift trucks, a pallet and no crates."}]
    alone = [{"image": "1.jpg", "caption": "Two forklifts, a dog and no crates."}]
    assert score("chair", alone, data=tmp_path / "truth.csv").items[0].parsed == ["forklift", "dog"]
    (tmp_path / "words.txt").write_text("forklift,lift truck\n\npallet\ncrate, box\n")
    result = score("chair", rows, data=tmp_path / "truth.csv", synonyms=tmp_path / "words.txt")
    assert (result.items[0].parsed, values(result)["chair_i"]) == (["forklift", "pallet"], 50)
    rows[0]["caption"] += " A dog."
    settings = {"data": tmp_path / "truth.csv", "synonyms": tmp_path / "words.txt", "extend": True}
    assert score("chair", rows, **settings).items[0].parsed == ["forklift", "pallet", "dog"]


def test_lmms_eval_logs_carry_their_truth():
    log = [
        {
            "doc_id": 0,
            "target": "['dog']",
            "filtered_resps": "A dog and a cat.",
            "coco_cap_chair_s": {"answer": ["dog"], "pred": ["dog", "cat"], "image_id": 9},
        }
    ]
    result = score("chair", log)
    assert (result.items[0].id, values(result)["chair_i"]) == ("9", 50)


def test_unknown_images_are_refused_and_listed_ones_are_missed(objects, tmp_path):
    with pytest.raises(SightcheckError, match=r"row 1: its image is unknown \(77\)"):
        score("chair", [{"image_id": 77, "caption": "A dog."}], data=objects)
    (tmp_path / "ids.json").write_text(json.dumps([1, 2, 3]))
    assert score("chair", CAPTIONS, data=objects, ids=tmp_path / "ids.json").counts["missing"] == 1


def test_images_are_drawn_by_seed_and_recorded(tmp_path):
    data = world.write_objects(tmp_path, 30)

    def ids(out, **options):
        result = run("chair", world.ORACLE, data=data, out=tmp_path / out, **options)["chair"]
        return [item.id for item in result.items]

    drawn = ids("a", sample=5)
    assert len(drawn) == 5
    assert drawn == ids("b", sample=5) != ids("c", sample=5, seed=1)
    assert (
        drawn
        == ids("d", ids=tmp_path / "a/chair/ids.txt")
        == ids("e", ids=tmp_path / "a/chair/answers.jsonl")
    )
    assert world.calls[-1][1] == "Please describe this image in detail."


def test_the_prompt_is_not_taken_for_the_caption(objects):
    rows = [{"image": 1, "text": "Please describe this image in detail.", "answer": "A dog."}]
    assert values(score("chair", rows, data=objects))["chair_s"] == 100


def test_a_caption_file_s_own_truth_must_agree_with_itself():
    with pytest.raises(SightcheckError, match="row 2"):
        score(
            "chair",
            [{"image": 1, "objects": [name], "caption": "A dog."} for name in ("dog", "cat")],
        )


def test_an_unfinished_run_is_incomplete(objects, tmp_path):
    run("chair", world.ORACLE, data=objects, out=tmp_path / "out")
    log = tmp_path / "out/chair/answers.jsonl"
    log.write_text(log.read_text().partition("\n")[0])
    for source in (log, log.parent, tmp_path / "out"):
        assert score("chair", source, data=objects).counts["missing"] == 3


def test_a_scorer_reads_its_data_once(objects):
    scorer = Scorer("chair", data=objects)
    first = scorer(CAPTIONS)
    objects.unlink()
    assert scorer(iter(CAPTIONS)) == first


def test_the_published_figure_is_shown_when_at_hand(shared, monkeypatch, tmp_path):
    monkeypatch.setenv("NLTK_DATA", str(shared / "chair/nltk_data"))
    monkeypatch.setattr("nltk.data.path", [str(shared / "chair/nltk_data")])
    (tmp_path / "chair").mkdir()
    for name in ("chair.pkl", "synonyms.txt"):
        (tmp_path / "chair" / name).symlink_to(shared / "chair" / name)
    done = sightcheck(
        "score", "chair", shared / "chair/captions/llava-1.5_greedy.jsonl", "--data-dir", tmp_path
    )
    assert "The published protocol (opera) gives chair_s 45.0" in done.out


@pytest.mark.parametrize(
    "lines",
    [
        "forklift; lift truck\npallet; skid",
        "forklift\tlift truck\npallet\tskid",
        '"forklift","lift truck"\n"pallet","skid"',
        "'forklift', 'lift truck'\n\"pallet, skid\"",
        "forklift: hi-lo, lift truck\npallet: skid\npallet: tray",
    ],
)
def test_a_vocabulary_may_have_any_usual_separator(tmp_path, lines):
    (words := tmp_path / "words.txt").write_text(lines)
    rows = [{"image": 1, "objects": ["forklift"], "caption": "Two lift trucks and a skid."}]
    assert score("chair", rows, synonyms=words).items[0].parsed == ["forklift", "pallet"]


@pytest.mark.parametrize(("text", "protocol"), [('{"cat": []}', "sightcheck"), ("a;b", "opera")])
def test_a_vocabulary_that_would_be_misread_is_refused(tmp_path, text, protocol):
    (words := tmp_path / "words.txt").write_text(text)
    data, rows = world.write_objects(tmp_path), [{"image": 1, "caption": "A cat."}]
    with pytest.raises(SightcheckError, match="no list of classes"):
        score("chair", rows, data=data, synonyms=words, protocol=protocol)


def test_len_counts_a_two_word_term_once(shared, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared / "chair/nltk_data")])
    rows = [{"image": 1, "objects": ["dog"], "caption": "A hot dog by a teddy bear."}]
    result = score("chair", rows, synonyms=shared / "chair/synonyms.txt", protocol="opera")
    assert values(result)["length_tokens"] == 6
