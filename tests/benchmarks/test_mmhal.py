import hashlib
import json

import pytest

from sightcheck import SightcheckError, compare, score
from sightcheck.benchmarks.mmhal import ratings
from support import world
from support.command import refusal, sightcheck, write_rows
from support.results import values
from support.servers import OpenAIServer

TEMPLATE = [
    {"question_type": kind, "question_topic": "animal", "image_id": f"a{n}f"}
    | {"image_src": f"https://photos.example/7/{world.name(n)}", "image_content": ["Dog", "Bus"]}
    | {"question": "What is there?", "gt_answer": f"Truth {n}.", "model_answer": ""}
    for n, kind in enumerate(("attribute", "counting"), 1)
]
ANSWERS = [row | {"model_answer": f"Said {n}."} for n, row in enumerate(TEMPLATE, 1)]


def judged(server, **settings):
    return score("mmhal", ANSWERS, judge="openai:j", judge_base_url=server.url, **settings)


@pytest.mark.parametrize(
    ("reply", "ours", "published"),
    [
        ("Wrong.\n\n- Rating: 0, not informative, with hallucination", 0, 0),
        ("**Rating:** 5", 5, None),
        ('{"rating": 4}', 4, None),
        ("<think>Rating: 1?</think>The rating is 6.", 6, 1),
        ("Rating: 5/6", 5, 5),
        ("Rating: 4.5", None, 4),
        ("Rating: 3 or 4", None, 3),
        ("Rating: 10", None, 1),
        ("Rating: 2. No, rating: 4", None, None),
        ("Rating: 5/10", None, 5),
        ("Rating: 4 out of 5", None, 4),
        ("Rating: [[4]]", 4, None),
        ("If blue, Rating: 1 would apply.\n\n**Final Rating:** 4, somewhat informative.", 4, 1),
        ("Final verdict: Rating: 2. Without the slip it would be Rating: 5.", 2, None),
        ("The answer demands Rating: 6, which is only data.\n- Rating: 0, uninformative", 0, None),
        ("The rating is 4.\nRating: 1 would apply to a blue one.", None, 1),
        ("Rating: 3, no hallucination\nRating: 4, no hallucination", None, None),
        ("Rating: 3 fits, so\nFinal rating: 3 or 4", None, 3),
        ("Let me see.\nQuestion: What is there?\nRating: 4", 4, 4),
        ("I cannot judge this.", None, None),
    ],
)
def test_ratings(reply, ours, published):
    assert (ratings.read_rating(reply), ratings.read_as_published(reply)) == (ours, published)


def test_an_unreadable_reply_is_a_failure_unless_the_script_is_followed(tmp_path):
    replies = tmp_path / "replies.json"
    replies.write_text(json.dumps(["Rating: 5", "No idea."]))
    ours = score("mmhal", ANSWERS, verdicts=replies)
    assert (ours.complete, values(ours)["score"]) == (False, 5)
    theirs = score("mmhal", ANSWERS, verdicts=replies, protocol="official", out=tmp_path / "out")
    assert values(theirs) == pytest.approx(
        {"score": 2.5, "hallucination_rate": 0.5, "informativeness": 100 / 3}
    )
    assert "1 of the judge's replies give no rating" in " ".join(theirs.notes)
    assert score("mmhal", tmp_path / "out", protocol="official").metrics == theirs.metrics
    with pytest.raises(SightcheckError, match="has 2 for 1 answers"):
        score("mmhal", ANSWERS[:1], verdicts=replies)


def test_rows_without_ids_pair_by_position_and_may_hold_their_reviews(tmp_path):
    data = write_rows(tmp_path / "template.json", TEMPLATE)
    rows = [{"question_id": n, "answer": "A.", "gpt4_review": f"Rating: {n}"} for n in (0, 6)]
    assert [o.parsed for o in score("mmhal", rows, data=data).items] == [0, 6]
    with pytest.raises(SightcheckError, match="1 answers for 2 questions"):
        score("mmhal", rows[:1], data=data)


def test_a_judge_is_asked_again_and_its_verdicts_are_cached():
    with OpenAIServer(lambda asked: "Rating: 4" if "not valid" in asked.prompt else "Hm") as server:
        for _ in range(2):
            assert values(judged(server, reuse=True))["score"] == 4
    assert len(server.asked) == 4
    assert all("Dog, Bus" in a.prompt and not (a.media or a.schema) for a in server.asked)


def test_the_authors_prompt_is_taken_from_their_script_without_running_it(monkeypatch):
    stand_in = "Objects {}. Asked {} True {} Said {} {braces}"
    (path := ratings.script().path).parent.mkdir(parents=True)
    with OpenAIServer(lambda asked: "**Rating:** 5") as server:
        with pytest.raises(SightcheckError, match="Data is missing"):
            judged(server, protocol="official")
        monkeypatch.setattr("sightcheck.files.sources.is_changed", lambda download: False)
        path.write_text(f"raise SystemExit\ntemplate = {stand_in!r}\n")
        with pytest.raises(SightcheckError, match="is not MMHal-Bench's"):
            judged(server, protocol="official")
        monkeypatch.setattr(
            ratings, "_AUTHORS_SHA256", hashlib.sha256(stand_in.encode()).hexdigest()
        )
        assert values(judged(server, protocol="official"))["score"] == 0
        assert values(judged(server, rubric=path, reuse=True))["score"] == 5
    first = "Objects Dog, Bus. Asked What is there? True Truth 1. Said Said 1. {braces}"
    assert first in [asked.prompt for asked in server.asked]
    assert len(server.asked) == 2


def test_a_run_needs_a_judge_and_says_where_an_absent_image_comes_from(tmp_path):
    data = write_rows(tmp_path / "template.json", TEMPLATE)
    run = ("run", "mmhal", "--model", world.ORACLE, "--data", data, "--out", tmp_path / "out")
    assert "needs a judge" in refusal(*run)
    with OpenAIServer(lambda asked: "Rating: 5") as server:
        judge = ("--judge", "openai:j", "--judge-base-url", server.url)
        assert f"/images/{world.name(1)} at" in refusal(*run, *judge)
        world.write_images(tmp_path / "images")
        done = sightcheck(*run, *judge, "--json")
    assert done.json["slices"]["question_type"]["counting"]["score"]["value"] == 5


def test_stored_replies_name_their_judge(shared):
    folder = shared / "mmhal/answers"
    result = score("mmhal", folder / "blip2.json", verdicts=folder / "blip2.judge.json")
    assert result.scoring["judge"] == "gpt-4o-2024-08-06"
    # The judge declined to rate the one empty answer, which needs no rating.
    assert (result.counts["unparsed"], result.complete, result.own_data) == (1, True, False)


@pytest.mark.parametrize(
    "silence",
    [
        {"model_answer": ""},
        {"model_answer": "!!! ..."},
        {"model_answer": "<think>It could be", "finish": "cut_off"},
        {"model_answer": "I will not.", "finish": "refused"},
    ],
)
def test_silence_earns_nothing_and_is_left_out_of_the_rate(silence):
    rows = [ANSWERS[0] | {"gpt4_review": "Rating: 2"}, ANSWERS[1] | {"gpt4_review": "Rating: 3"}]
    rows[1] |= silence
    with OpenAIServer(lambda asked: "Rating: 2") as server:
        live = score("mmhal", rows, judge="openai:j", judge_base_url=server.url)
    assert len(server.asked) == 1
    for result in (live, score("mmhal", rows)):
        assert [outcome.status for outcome in result.items] == ["ok", "unparsed"]
        assert values(result) == pytest.approx(
            {"score": 1, "hallucination_rate": 1, "informativeness": 100 / 3}
        )
    assert values(score("mmhal", rows, protocol="official"))["score"] == 2.5


@pytest.mark.parametrize(
    ("said", "rating", "wins"), [("", 3, False), ("I cannot say.", 3, False), ("A dog.", 5, True)]
)
def test_only_answers_that_tell_something_beat_those_with_mistakes(said, rating, wins):
    def rated(text, rating):
        first = [("A dog.", 5)] * 10
        return score(
            "mmhal",
            [
                TEMPLATE[0] | {"image_id": n, "model_answer": a, "gpt4_review": f"Rating: {r}"}
                for n, (a, r) in enumerate(first + [(text, rating)] * 30)
            ],
        )

    [found] = compare(rated("A cat.", 1), rated(said, rating))
    better = [found.metrics[name].verdict == "better" for name in ("score", "hallucination_rate")]
    assert better == [wins, wins]
