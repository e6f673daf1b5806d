"""No run wins by saying less, by guessing, or because its rival could not be read."""

import pytest

from sightcheck import compare, score
from sightcheck.core.result import Unearned
from support import world
from support.command import sightcheck, write_rows
from support.scored import pope

SAYS_LESS = Unearned("other", "says less")
QUESTION = "Is there a dog in the image?"
REFUSAL = "I'm sorry, but I can't help with that."


def captions(say, **settings):
    rows = [{"image": n, "objects": ["dog", "cat"], "caption": say(n)} for n in range(60)]
    return score("chair", rows, **settings)


def usual(n):
    return "A dog. A cat." if n % 2 else "A dog. A cat. A bus."


def gate(*folders, status):
    return sightcheck("compare", *folders, "--fail-on-regression", status=status)


def bold(*folders):
    """The conditions whose first figure is in bold."""
    lines = sightcheck("report", *folders, "--format", "markdown").out.splitlines()
    rows = [[cell.strip() for cell in line.split("|")] for line in lines if line.startswith("|")]
    return [row[1] for row in rows if row[2].startswith("**")]


@pytest.mark.parametrize(
    "say",
    [
        lambda n: "",
        lambda n: "A dog.",
        lambda n: "A bright and lovely scene, full of soft light and of many fine colours.",
        lambda n: usual(n) if n % 2 else "",
        lambda n: usual(n) if n % 4 < 2 else REFUSAL,
    ],
    ids=["silent", "short", "vague", "silent where it would err", "refusing at random"],
)
def test_saying_less_is_not_better_not_bold_and_fails_the_gate(say, tmp_path):
    base, quiet = tmp_path / "base", tmp_path / "quiet"
    captions(usual, out=base), captions(say, out=quiet)
    found = compare(base, quiet)[0].metrics["chair_s"]
    assert (found.verdict != "better", found.unearned) == (True, SAYS_LESS)
    assert "quiet says less" in gate(base, quiet, status=1).out
    assert "quiet" not in bold(base, quiet) + bold(quiet, base)
    assert compare(quiet, base)[0].verdict != "worse"
    gate(quiet, base, status=0)


@pytest.mark.parametrize(
    "say",
    [
        lambda n: "A dog. A cat.",
        lambda n: "A dog. A cat." if n % 6 else "A dog.",
        lambda n: "A dog. A cat." if n % 8 else "",
    ],
    ids=["with no loss", "with less recall", "with some silence"],
)
def test_a_real_gain_stands(say, tmp_path):
    base, new = tmp_path / "base", tmp_path / "new"
    captions(lambda n: "A dog. A cat." if n % 2 else "A bus. A dog. A cat.", out=base)
    captions(say, out=new)
    assert compare(base, new)[0].verdict == "better"
    gate(base, new, status=0)
    assert bold(base, new) == ["new"]


def test_wild_guesses_are_worse_even_if_a_few_hit(tmp_path):
    base, wild = tmp_path / "base", tmp_path / "wild"
    guesses = " There is also a cat, a bus, a kite, a pizza, a bench, a car, a cow and a horse."
    captions(lambda n: "A dog. A cat." if n % 2 else "A dog.", out=base)
    captions(lambda n: "A dog." + guesses, out=wild)
    assert [compare(*pair)[0].verdict for pair in ((base, wild), (wild, base))] == [
        "worse",
        "better",
    ]
    gate(base, wild, status=1)
    assert bold(base, wild) == ["base"]


def test_a_few_blanks_do_not_take_the_bold(tmp_path):
    base, blank = tmp_path / "base", tmp_path / "blank"
    captions(usual, out=base), captions(lambda n: "" if n in (0, 2) else usual(n), out=blank)
    assert bold(base, blank) == []


def test_one_silent_seed_fails_the_gate():
    seeds = [captions(usual), captions(usual), captions(lambda n: "" if n else "A dog.")]
    [found] = compare({"base": [captions(usual)] * 3, "new": seeds})
    assert (found.primary, found.regressed, "chair_s" in found.unranked) == ("chair_s", True, True)


def test_a_sentence_said_again_counts_once():
    padded = captions(lambda n: usual(n) + " Again, a dog. Indeed, a dog. Clearly a dog.")
    assert padded.metrics["chair_i"].value == captions(usual).metrics["chair_i"].value == 20


def test_a_shortened_copy_of_the_best_run_is_neither_bold_nor_chosen(tmp_path):
    for name, say in {
        "poor": lambda n: "A bus. A dog. A cat.",
        "good": usual,
        "cut": lambda n: "A dog.",
    }.items():
        captions(say, out=tmp_path / name)
    folders = [tmp_path / name for name in ("poor", "good", "cut")]
    assert [found.verdict for found in compare(*folders)] == ["better", "better"]
    assert bold(*folders) == ["good"]
    assert compare(*folders, choose_best=True)[0].other == "good"


def test_refusing_gains_nothing_from_a_judge():
    def rated(rating):
        known = {"question": "What?", "gt_answer": "A dog.", "image_content": [], "response": "So."}
        rows = [known | {"image_id": n, "gpt4_review": f"Rating: {rating(n)}"} for n in range(40)]
        return score("mmhal", rows)

    base = rated(lambda n: 5 if n % 2 else 0)
    [refusing] = compare(base, rated(lambda n: 5 if n % 2 else 3))
    assert (refusing.verdict, refusing.regressed) == ("higher", True)
    assert refusing.metrics["hallucination_rate"].unearned == SAYS_LESS
    assert compare(base, rated(lambda n: 5 if n % 2 else 4))[0].verdict == "better"
    mends_some = rated(lambda n: 3 if n % 6 in (2, 4) else 5)
    assert compare(base, mends_some)[0].verdict == "better"


def test_a_less_detailed_caption_gains_nothing_from_a_judge(tmp_path):
    def rated(accuracy, detail):
        rows = [
            {"image": world.name(n), "caption": f"A dog in room {accuracy}{detail}."}
            for n in range(1, 13)
        ]
        return score("rating", rows, images=images, judge=f"py:{tmp_path}/judge.py:rate")

    images = world.write_images(tmp_path / "images", 12)
    (tmp_path / "judge.py").write_text(
        "import json, re\n"
        "def rate(prompt, image):\n"
        "    a, d = map(int, re.search(r'room (.)(.)', prompt).groups())\n"
        "    return json.dumps({'accuracy': a, 'correctness': a, 'detailedness': d})\n"
    )
    assert compare(rated(3, 4), rated(5, 1))[0].metrics["accuracy"].unearned == SAYS_LESS
    assert compare(rated(3, 4), rated(5, 4))[0].verdict == "better"
    assert compare(rated(2, 4), rated(5, 3))[0].verdict == "better"


def answering(say, **settings):
    """Half the labels are yes. `say` gets each question's number, and the right and wrong word."""
    words = (("Yes", "No"), ("No", "Yes"))
    rows = [
        {"id": n, "image": f"{n // 4}.jpg", "question": QUESTION}
        | {"label": words[n % 2][0], "response": say(n, *words[n % 2])}
        for n in range(400)
    ]
    return score("pope", rows, **settings)


def test_always_saying_yes_does_not_beat_a_cautious_model():
    cautious = answering(lambda n, right, wrong: right if n % 3 == 0 else "No")
    [found] = compare(cautious, answering(lambda n, right, wrong: "Yes"))
    assert (found.verdict, found.regressed) == ("higher", True)
    assert found.metrics["f1"].unearned == Unearned("other", "guesses")
    nearly_always = answering(lambda n, right, wrong: right if n % 9 == 0 else "Yes")
    assert compare(cautious, nearly_always)[0].regressed
    assert compare(nearly_always, cautious)[0].verdict == "lower"
    bolder = answering(lambda n, right, wrong: right if n % 3 < 2 else "Yes")
    assert compare(cautious, bolder)[0].verdict == "better"


def test_silence_is_no_way_to_fewer_false_yeses():
    base = answering(lambda n, right, wrong: right if n % 3 else wrong)
    [found] = compare(base, answering(lambda n, right, wrong: right if n % 3 else ""))
    assert found.metrics["false_yes_rate"].unearned == SAYS_LESS


def test_unread_answers_decide_nothing(tmp_path):
    prose, terse = tmp_path / "prose", tmp_path / "terse"
    answering(lambda n, right, wrong: right if n % 5 else "Search me, guv.", out=prose)
    answering(lambda n, right, wrong: right if n % 13 else wrong, out=terse)
    for pair in ((prose, terse), (terse, prose)):
        found = compare(*pair)[0].metrics["f1"]
        assert (found.verdict, found.low < 0 < found.high) == ("undecided", True)
    assert "could not be read" in gate(prose, terse, status=0).out
    assert "cannot pass prose" in gate(terse, prose, status=3).err


@pytest.mark.parametrize(
    "say",
    [
        lambda n, right, wrong: right if n % 5 else "",
        lambda n, right, wrong: right if n % 5 else REFUSAL,
        lambda n, right, wrong: ("<unk><unk>", "the the the the the", "N/A", QUESTION)[n % 4],
        lambda n, right, wrong: wrong if n % 3 == 0 else right if n % 20 else "Search me, guv.",
    ],
    ids=["silent", "refusing", "broken", "too few unread"],
)
def test_what_unread_answers_cannot_account_for_is_worse(say):
    terse = answering(lambda n, right, wrong: right if n % 13 else wrong)
    [found] = compare(terse, answering(say))
    assert (found.verdict, found.regressed) == ("worse", True)


def test_unread_emotions_decide_nothing():
    def feeling(say):
        known = {"task": "NEP", "people": {"A": "the man"}, "answer": {"A": "fear"}, "until": 1}
        rows = [known | {"id": n, "video": f"{n}.mp4", "response": say(n)} for n in range(60)]
        return score("emotrans", rows, tasks="NEP")

    terse = feeling(lambda n: "fear" if n % 15 else "anger")
    prose = feeling(lambda n: "fear" if n % 3 else "His whole bearing shifts.")
    assert compare(terse, prose)[0].verdict == "undecided"
    assert compare(terse, feeling(lambda n: "fear" if n % 3 else "anger"))[0].verdict == "worse"


def test_a_reply_that_both_runs_gave_accounts_for_no_difference():
    def erring(every):
        return answering(
            lambda n, right, wrong: "Search me, guv." if n < 40 else right if n % every else wrong
        )

    assert compare(erring(13), erring(999))[0].verdict == "better"


def test_always_saying_no_does_not_win_where_no_is_the_positive_class(tmp_path):
    (tmp_path / "relation.json").write_text("{}"), (tmp_path / "safe_words.txt").write_text("")
    truths = ["no" if n % 3 else "yes" for n in range(600)]
    rows = [{"id": n, "type": "relation", "truth": truth} for n, truth in enumerate(truths)]
    data = write_rows(tmp_path / "queries.jsonl", rows)

    def saying(say):
        return score("amber", [{"id": n, "response": say(n)} for n in range(600)], data=data)

    [found] = compare(saying(lambda n: truths[n] if n % 2 else "yes"), saying(lambda n: "no"))
    assert (found.metrics["f1"].verdict, found.metrics["f1"].unearned.how) == ("higher", "guesses")


def test_the_gate_fails_a_run_that_lacks_a_benchmark(tmp_path):
    base, new = tmp_path / "base", tmp_path / "new"
    pope(range(9), out=base), pope(range(9), out=new), captions(usual, out=base)
    assert "new lacks chair" in gate(base, new, status=1).err
    gate(new, base, status=0)


def test_the_gate_does_not_pass_a_run_whose_calls_failed(tmp_path):
    base, broken = tmp_path / "base", tmp_path / "broken"
    captions(usual, out=base)
    captions(lambda n: usual(n) if n % 2 else "Error: CUDA out of memory", out=broken)
    assert "not on the same items" in gate(base, broken, status=2).err
    assert "more of its calls failed" in gate(base, broken, "--intersect", status=3).err
    assert bold(base, broken) == []


def test_the_gate_corrects_for_the_number_of_benchmarks(tmp_path):
    base, slightly, much = (tmp_path / name for name in ("base", "slightly", "much"))
    for folder, wrong in ((base, 50), (slightly, 54), (much, 70)):
        pope(range(wrong), out=folder)
    gate(base, slightly, "--metric", "accuracy", status=1)
    for folder in (base, slightly, much):
        captions(usual, out=folder)
    assert "may be chance" in gate(base, slightly, "--metric", "accuracy", status=0).err
    gate(base, much, "--metric", "accuracy", status=1)
