import json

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
    base, other = pope(range(100)), pope(range(94))
    [alone] = accuracy(base, other)
    among = accuracy(base, other, base, base)[0]
    assert (alone.verdict, among.verdict) == ("better", "no detectable difference")
    assert among.p == pytest.approx(3 * alone.p)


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


def test_chair_won_by_saying_less_is_flagged():
    def captions(text):
        return score(
            "chair", [{"image": n, "objects": ["dog", "cat"], "caption": text} for n in range(20)]
        )

    [comparison] = compare(captions("A dog, a cat and a bus."), captions("A dog."))
    assert comparison.metrics["chair_s"].verdict == "better"
    assert "together with recall and length" in comparison.warnings[0]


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
