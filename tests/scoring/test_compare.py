import json
import math

import numpy as np
import pytest

from sightcheck import SightcheckError, compare, score
from support.command import refusal, sightcheck


def pope(wrong, count=200, **settings):
    rows = [
        {"id": n, "image": f"{n}.jpg", "label": "yes", "response": "No" if n in wrong else "Yes"}
        for n in range(count)
    ]
    return score("pope", rows, **settings)


def accuracy(*results, **settings):
    return [comparison.metrics["accuracy"] for comparison in compare(*results, **settings)]


def test_pairing_finds_a_gain_that_overlapping_intervals_hide():
    base, other = pope(range(100)), pope(range(88))
    assert other.metrics["accuracy"].low < base.metrics["accuracy"].high
    [found] = accuracy(base, other)
    assert (found.verdict, found.delta) == ("better", pytest.approx(0.06))
    assert 0 < found.low < found.delta < found.high
    assert found.p < 0.01
    assert accuracy(other, base)[0].verdict == "worse"


def test_noise_is_called_undetectable_with_what_could_have_been_detected():
    [found] = accuracy(pope(range(50)), pope(range(50, 98)))
    assert found.verdict == "no detectable difference"
    assert found.detectable == pytest.approx(2.8 * (98 / 200 / 200) ** 0.5, rel=0.06)


def test_a_few_images_all_one_way_prove_nothing():
    [found] = accuracy(pope(range(4), count=4), pope((), count=4))
    assert (found.delta, found.p, found.verdict) == (1, 0.125, "no detectable difference")
    assert found.low <= 0


def test_p_is_corrected_for_the_number_of_runs():
    base, other = pope(range(100)), pope(range(95))
    [alone] = accuracy(base, other)
    among = accuracy(base, other, base, base)[0]
    assert (alone.verdict, among.verdict) == ("better", "no detectable difference")
    assert among.p == pytest.approx(3 * alone.p)
    assert among.low < 0 < alone.low


def test_identical_answers_are_flagged():
    [comparison] = compare(pope(range(9)), pope(range(9)))
    assert "identical answers" in comparison.warnings[0]
    found = comparison.metrics["f1"]
    assert (found.delta, found.p) == (0, 1)
    assert found.low < 0 < found.high


def test_other_items_or_protocols_are_refused():
    with pytest.raises(
        SightcheckError, match=r"50 answered only in the first \(150, .*--intersect"
    ):
        compare(pope(()), pope((), count=150))
    with pytest.raises(SightcheckError, match=r"protocol sightcheck\.\d against exact\.1"):
        compare(pope(()), pope((), protocol="exact"), intersect=True)
    [found] = accuracy(pope(range(150, 200)), pope((), count=150), intersect=True)
    assert (found.base, found.delta) == (1, 0)


def test_ids_that_match_by_coincidence_are_not_paired():
    def asking(question):
        return score(
            "pope",
            [{"id": n, "question": question(n), "label": "no", "response": "No"} for n in range(9)],
        )

    with pytest.raises(SightcheckError, match="None is shared"):
        compare(
            asking(lambda n: "A dog?"),
            asking(lambda n: f"A {'dog' if n < 2 else 'cat'}?"),
            intersect=True,
        )


def test_a_rare_gain_with_no_loss_is_found():
    [found] = accuracy(pope(range(100), count=500), pope(range(21, 100), count=500))
    assert found.verdict == "better"
    assert found.p < 1e-5


def test_a_perfect_model_tells_yes_from_no_better_than_one_that_always_says_yes():
    def answering(say):
        labels = ("yes", "no") * 100
        rows = [
            {"id": n, "image": f"{n // 2}.jpg", "label": label, "response": say(label)}
            for n, label in enumerate(labels)
        ]
        return score("pope", rows)

    found = compare(answering(lambda label: "Yes"), answering(str))[0].metrics["d_prime"]
    assert found.verdict == "better"
    assert found.low > 0


def test_a_metric_is_compared_on_the_items_that_have_it_in_both_runs():
    chance = np.random.default_rng(0)
    evidence = np.resize([0.8, -0.8], 200) + chance.normal(size=200)

    def with_probabilities(least):
        rows = [
            {"id": n, "label": ("yes", "no")[n % 2], "response": "Yes" if x > 0 else "No"}
            | {"finish": "ok"}
            | ({"probabilities": {"yes": math.exp(x), "no": 1}} if abs(x) > least else {})
            for n, x in enumerate(evidence)
        ]
        return score("pope", rows)

    everywhere, where_sure = with_probabilities(0), with_probabilities(1.2)
    assert where_sure.metrics["auroc"].value > everywhere.metrics["auroc"].value + 0.05
    [found] = compare(everywhere, where_sure)
    assert (found.metrics["auroc"].delta, found.metrics["brier"].delta) == (0, 0)
    assert "give no auroc, ece, brier in one run" in found.warnings[-1]


def test_the_command(tmp_path):
    base, other = tmp_path / "base", tmp_path / "other"
    pope(range(20), out=base), pope(range(60), out=other)
    found = sightcheck("compare", base, other, "--json").json
    assert (found["benchmark"], found["base"], found["other"]) == ("pope", "base", "other")
    assert found["metrics"]["accuracy"]["delta"] == pytest.approx(-0.2)
    assert "worse" in sightcheck("compare", base, other, "--fail-on-regression", status=1).out
    sightcheck("compare", other, base, "--fail-on-regression")
    assert "not an output folder" in refusal("compare", base, tmp_path)


def test_a_report_compares_the_runs_that_it_can(tmp_path):
    for name, count in (("base", 200), ("short", 150), ("other", 200)):
        pope(range(len(name)), count, out=tmp_path / name)
    sightcheck("report", *(tmp_path / n for n in ("base", "short", "other")), "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "base and short are not on the same items" in page
    assert "No detectable difference" in page


def test_published_captions(shared, tmp_path, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared / "chair/nltk_data")])
    settings = {
        "data": shared / "chair/chair.pkl",
        "synonyms": shared / "chair/synonyms.txt",
        "protocol": "opera",
    }
    for name in ("greedy", "opera"):
        score(
            "chair",
            shared / f"chair/captions/llava-1.5_{name}.jsonl",
            out=tmp_path / name,
            **settings,
        )
    greedy = json.loads((tmp_path / "greedy/chair/result.json").read_text())["metrics"]["chair_s"]
    assert list(greedy.values()) == pytest.approx([45.0, 40.6, 49.4], abs=0.4)
    found = compare(tmp_path / "greedy", tmp_path / "opera")[0].metrics["chair_s"]
    assert (found.delta, found.low, found.high) == pytest.approx((-0.4, -4.6, 3.8), abs=0.3)
    assert found.verdict == "no detectable difference"
