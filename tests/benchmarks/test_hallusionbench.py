import json

import pytest

from sightcheck import SightcheckError, compare, score
from support import world
from support.command import read_lines, refusal, sightcheck, write_rows
from support.results import values
from support.servers import OpenAIServer


def questions(sets=1):
    """In each set, two questions are asked with no image, the original and an edit."""
    return [
        {"category": "VS", "subcategory": "map", "visual_input": str(figure), "set_id": str(number)}
        | {"figure_id": str(figure), "question_id": str(n), "question": f"Is there a {thing}?"}
        | {"gt_answer": str(int(n == 0)), "gt_answer_details": f"Only a dog, in set {number}."}
        for number in range(sets)
        for figure in range(3)
        for n, thing in enumerate(("dog", "bus"))
    ]


def answered(*said, **columns):
    rows = [row | {"model_prediction": s} for row, s in zip(questions(), said, strict=True)]
    return [row | {k: v[n] for k, v in columns.items()} for n, row in enumerate(rows)]


def test_figures_and_pairs_cross():
    found = values(score("hallusionbench", answered("Yes", "No", "Yes", "No", "Yes", "Yes")))
    assert found == pytest.approx(
        {"a_acc": 500 / 6, "f_acc": 50, "q_acc": 50, "overall": 550 / 9, "easy": 100, "hard": 50}
        | {"yes_diff": 1 / 6, "fp_ratio": 1}
    )


def test_a_subcategory_is_one_in_any_case():
    rows = answered(*["Yes"] * 6, subcategory=["map", "Map", "MAP", "map.", " map", "map"])
    assert {outcome.cluster for outcome in score("hallusionbench", rows).items} == {"VS_map_0"}
    with pytest.raises(SightcheckError, match="Give VD or VS"):
        score("hallusionbench", answered(*["Yes"] * 6, category=["charts"] * 6))


def test_a_whole_set_is_drawn_at_once():
    result = score("hallusionbench", [row | {"response": "Yes"} for row in questions(3)])
    assert [o.cluster for o in result.items] == [f"VS_map_{n // 6}" for n in range(18)]


def test_a_group_with_a_failed_call_is_left_out():
    result = score("hallusionbench", answered("Yes", "No", "Yes", "No", "Yes", None))
    assert (result.complete, values(result)["f_acc"], values(result)["q_acc"]) == (False, 100, 100)


def test_stored_verdicts_beat_the_reader_and_stay_with_the_folder(tmp_path):
    rows = answered(*["Hm."] * 6, gpt4v_output_gpt_check="212101")
    first = score("hallusionbench", rows, protocol="official", out=tmp_path)
    assert [o.correct for o in first.items] == [True, True, False, True, False, True]
    assert "judge:stored" in first.signature
    assert score("hallusionbench", tmp_path).metrics == first.metrics


def test_a_verdict_that_is_absent_or_strange_is_no_score():
    rows = answered(*["Yes"] * 6, verdict=[1, 1, 1, 1, 1, None])
    assert score("hallusionbench", rows).counts["failed"] == 1
    with pytest.raises(SightcheckError, match="its verdict is 7"):
        score("hallusionbench", answered(*["Yes"] * 6, verdict=[7] * 6))
    with pytest.raises(SightcheckError, match="the protocol needs verdicts"):
        score("hallusionbench", answered(*["Yes"] * 6), protocol="official")


def test_a_judge_sees_the_reference_and_silence_earns_nothing():
    rows = answered("", "Who knows.", "Who knows.", "Fine.", "Fine.", "Odd.")

    def judge(asked):
        said = {"Who knows.": "unclear", "Fine.": "correct", "Odd.": "not correct"}
        return json.dumps({"verdict": next(v for k, v in said.items() if k in asked.prompt)})

    with OpenAIServer(judge) as server:
        result = score("hallusionbench", rows, judge="openai:j", judge_base_url=server.url)
    assert [o.correct for o in result.items] == [False, True, False, True, True, None]
    assert [result.items[n].status for n in (0, 5)] == ["unparsed", "failed"]
    assert all("Only a dog" in asked.prompt and not asked.media for asked in server.asked)
    assert "worded by sightcheck" in " ".join(result.notes)


def test_a_run_shows_no_image_where_there_is_none(tmp_path):
    data = write_rows(tmp_path / "HallusionBench.json", questions())
    (folder := tmp_path / "VS/map").mkdir(parents=True)
    for figure in (1, 2):
        (folder / f"0_{figure}.png").write_bytes(world.png(figure))
    with OpenAIServer(lambda asked: "Yes") as server:
        run = (
            "run",
            "hallusionbench",
            "--data",
            data,
            "--model",
            "openai:m",
            "--base-url",
            server.url,
        )
        assert sightcheck(*run, "--out", tmp_path / "all", "--json").json["counts"]["items"] == 6
        assert sorted(len(asked.media) for asked in server.asked) == [0, 0, 1, 1, 1, 1]
        assert "needs a judge" in refusal(*run, "--protocol", "official")
        sightcheck(*run, "--out", tmp_path / "part", "--protocol", "vlmevalkit")
        assert len(read_lines(tmp_path / "part/hallusionbench/items.jsonl")) == 4
        (folder / "0_2.png").unlink()
        assert "0_2.png does not exist" in refusal(*run, "--out", tmp_path / "less")
    again = sightcheck("score", "hallusionbench", tmp_path / "all", "--data", data, "--json")
    assert again.values["a_acc"] == 50


def test_real_files_name_their_rows_and_one_without_labels_needs_a_judge(shared):
    answers, data = shared / "hallusionbench/answers", shared / "hallusionbench/HallusionBench.json"
    for name, settings in (("vila-13b", {}), ("vila-13b_auxmatch", {"data": data})):
        result = score(
            "hallusionbench", answers / f"{name}.xlsx", protocol="vlmevalkit", **settings
        )
        assert (result.edition, result.own_data, result.complete) == ("951", False, True)
        assert values(result)["a_acc"] == pytest.approx(58.044164)
    assert not score("hallusionbench", answers / "vila-13b.xlsx", data=data).counts["missing"]
    with pytest.raises(SightcheckError, match="without gt_answer needs verdicts"):
        score("hallusionbench", answers / "sample-254-unjudged.json")


def test_verdicts_that_are_all_unclear_are_a_failed_judge():
    rows = answered("Yes", "No", "Hm.", "No", "Yes", "No", gpt4v_output_gpt_check="222222")
    result = score("hallusionbench", rows)
    assert (result.complete, result.counts["failed"]) == (False, 6)
    assert "--judge" in result.items[0].error
    published = score("hallusionbench", rows, protocol="official")
    assert values(published)["a_acc"] == pytest.approx(100 / 3)
    assert "a judge that was down" in " ".join(published.notes)


@pytest.mark.parametrize(("said", "failed"), [("Yes.", 12), ("I cannot tell.", 0)])
def test_a_judge_that_went_down_midway_is_told_from_a_model_that_is_unsure(said, failed):
    rows = [
        row | {"response": said, "verdict": 2 if 3 <= n < 15 else 1}
        for n, row in enumerate(questions(3))
    ]
    assert score("hallusionbench", rows).counts["failed"] == failed


@pytest.mark.parametrize("silence", ["", "!!!", "<think>Well"])
def test_silence_is_not_right_even_without_an_image(silence):
    said = (silence, "No", "Yes", "No", "Yes", "No")
    with OpenAIServer(lambda asked: '{"verdict": "unclear"}') as server:
        judged = score(
            "hallusionbench", answered(*said), judge="openai:j", judge_base_url=server.url
        )
    stored = score("hallusionbench", answered(*said, verdict="211111"))
    for result in (judged, stored, score("hallusionbench", answered(*said))):
        assert (result.items[0].status, result.items[0].correct) == ("unparsed", False)


def without_visual_input(rows):
    return [{name: cell for name, cell in row.items() if name != "visual_input"} for row in rows]


def test_visual_input_follows_from_the_figure():
    rows = answered("Yes", "No", "Yes", "No", "Yes", "Yes")
    assert score("hallusionbench", without_visual_input(rows)) == score("hallusionbench", rows)


def test_visual_input_follows_from_the_figure_in_every_real_row(shared):
    data = shared / "hallusionbench/HallusionBench.json"
    rows = [row | {"response": "Yes"} for row in json.loads(data.read_text())]
    result = score("hallusionbench", without_visual_input(rows), data=data)
    assert (result.complete, result.counts["items"]) == (True, 1129)


def test_unread_answers_decide_no_figure_and_no_pair():
    def scored(wrong):
        rows = [
            row | {"response": wrong if n % 6 == 2 else ("Yes", "No")[n % 2]}
            for n, row in enumerate(questions(20))
        ]
        return score("hallusionbench", rows)

    for said, verdict in (("No", "worse"), ("Well, look at it.", "undecided")):
        [found] = compare(scored("Yes"), scored(said))
        assert {found.metrics[name].verdict for name in ("a_acc", "f_acc", "q_acc")} == {verdict}
