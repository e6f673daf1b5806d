"""No result is overwritten by one of something else, and a study shows only its own."""

import json
import resource
from pathlib import Path

import pytest

from sightcheck.core.errors import SightcheckError
from sightcheck.files.folder import locked, open_run, open_runs
from sightcheck.files.study import reading
from support import world
from support.command import refusal, sightcheck, start, write_rows
from support.servers import OpenAIServer

POPE = ("run", "pope", "--data", "pope", "--json")
ORACLE = ("--model", world.ORACLE)
SWEEP = (*ORACLE, "--sweep", "invent=kite,bus")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world.write_pope(Path("pope"))


def own(name, split, count=4):
    rows = write_rows(Path(f"{name}.jsonl"), world.pope_rows(split, count))
    return ("run", "yesno", "--data", rows, "--images", "pope/images")


def outs(*command):
    return [Path(json.loads(line)["out"]) for line in sightcheck(*command).out.splitlines()]


def sizes(*folders):
    return [r.counts["items"] for run in open_runs(list(folders)) for r in run.results.values()]


@pytest.mark.parametrize("model", [ORACLE, SWEEP])
def test_a_trial_gets_a_default_folder_of_its_own(model):
    full = outs(*POPE, *model)
    calls = len(world.calls)
    trial = outs(*POPE, *model, "--limit", 1, "--reuse")
    assert (set(sizes(*full)), set(sizes(*trial)), len(world.calls)) == ({24}, {6}, calls)
    assert (outs(*POPE, *model), outs(*POPE, *model, "--limit", 1)) == (full, trial)


def test_a_trial_grows_into_the_full_run():
    assert outs(*POPE, *ORACLE, "--limit", 1) == outs(*POPE, *ORACLE)


def test_other_data_gets_a_default_folder_of_its_own():
    places = [outs(*own(split, split), *ORACLE, "--json")[0] for split in ("random", "popular")]
    questions = [open_run(place).results["yesno"].items[1].question for place in places]
    assert questions == [world.pope_rows(split)[1]["text"] for split in ("random", "popular")]


def test_models_of_one_short_name_do_not_share_a_default_folder():
    with OpenAIServer(lambda asked: "Yes") as server:
        served = (*POPE, "--base-url", server.url, "--model")
        variants = [("openai:a/m",), ("openai:b/m",), ("openai:a/m", "--system", "Look.")]
        assert len({outs(*served, *variant)[0] for variant in variants}) == 3


@pytest.mark.parametrize("full", [ORACLE, SWEEP])
@pytest.mark.parametrize("trial", [ORACLE, (*ORACLE, "--sweep", "invent=cat,dog")])
def test_a_trial_does_not_replace_a_full_result(full, trial):
    sightcheck(*POPE, *full, "--out", "out")
    world.calls.clear()
    for more in ((), ("--dry-run",)):
        assert "on 24 items" in refusal(*POPE, *trial, "--out", "out", "--limit", 1, *more)
    assert (set(sizes(Path("out"))), world.calls) == ({24}, [])


@pytest.mark.parametrize(("name", "count"), [("other", 4), ("first", 3)])
def test_a_result_of_other_or_edited_data_is_kept_aside(name, count):
    sightcheck(*own("first", "random"), *ORACLE, "--out", "out")
    first = open_run(Path("out")).results
    sightcheck(*own(name, "popular", count), *ORACLE, "--out", "out")
    assert open_run(Path("out/earlier/1")).results == first
    assert sizes(Path("out")) == [2 * count]


def test_score_neither_shrinks_a_result_nor_hides_in_a_study():
    answers = write_rows(Path("a.jsonl"), [{"id": 1, "label": "yes", "response": "Yes"}])
    sightcheck(*POPE, *SWEEP, "--out", "study")
    assert "holds a study" in refusal("score", "pope", answers, "--out", "study")
    assert "on 24 items" in refusal("score", "pope", answers, "--out", "study/invent-bus")
    assert sizes(Path("study")) == [24, 24]


@pytest.mark.parametrize("edited", ["template.txt", "first.jsonl"])
def test_an_interrupted_study_shows_nothing_from_before_an_edit(edited):
    Path("template.txt").write_text("{question} Say yes or no.")
    with OpenAIServer(lambda asked: "Yes") as server:
        models = [word for name in "abc" for word in ("--model", f"openai:{name}")]
        command = (*own("first", "random"), *models, "--base-url", server.url, "--reuse")
        command += ("--option", "template=template.txt", "--out", "study")
        sightcheck(*command)
        Path(edited).write_text(Path(edited).read_text().replace("no", "yes").replace("cat", "cow"))
        server.script = lambda asked: OpenAIServer.NO_CREDIT if asked.model == "b" else "Yes"
        refusal(*command)
    assert [run.name for run in open_runs([Path("study")])] == ["a"]


def test_a_study_keeps_another_benchmark_only_while_the_condition_is_the_same():
    def shown():
        return [list(run.results) for run in open_runs([Path("study")])]

    with OpenAIServer(lambda asked: "Yes") as server:
        flags = ("--model", "openai:a", "--model", "openai:b", "--base-url", server.url)
        flags += ("--out", "study", "--reuse")
        sightcheck(*POPE, *flags)
        sightcheck(*own("first", "random"), *flags)
        assert shown() == [["pope", "yesno"]] * 2
        sightcheck(*own("first", "random"), *flags, "--system", "Look.")
        assert shown() == [["yesno"]] * 2
        server.asked.clear()
        sightcheck(*POPE, *flags)
        assert not server.asked


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("name = 'ours'\ncontrol = 'shuffled'", "name = 'ours-shuffled'"),
        ("name = 'base'\nseeds = [0]", "name = 'Base seed0'"),
        ("name = 'base'", "name = 'study.json'"),
    ],
)
def test_two_conditions_never_share_a_folder(first, second):
    Path("s.toml").write_text(f"[[condition]]\n{first}\n[[condition]]\n{second}")
    folders = outs(*POPE, *ORACLE, "--study", "s.toml", "--out", "study")
    assert len({str(folder).lower() for folder in folders}) == len(folders)
    assert {run.folder for run in open_runs([Path("study")])} == set(folders)


def test_a_condition_cannot_have_a_control_s_name():
    flags = ("--sweep", "invent=a,a no-image", "--control", "no-image")
    assert "names both a condition and a control" in refusal(*POPE, *ORACLE, *flags)


def test_a_study_holds_few_files_open():
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    seeds = ",".join(map(str, range(20)))
    with start(*POPE, *ORACLE, "--limit", 1, "--seeds", seeds, preexec_fn=few_files) as process:
        out, err = process.communicate()
    assert (process.returncode, len(out.splitlines())) == (0, 20), err


def test_a_file_that_cannot_be_opened_is_not_called_damaged():
    with pytest.raises(SightcheckError, match="cannot be read: Too many"), reading(Path("x")):
        raise OSError(24, "Too many open files")


def test_a_study_s_lock_covers_its_conditions():
    sightcheck(*POPE, *SWEEP, "--out", "study")
    with locked(Path("study")):
        assert "Another sightcheck" in refusal(*POPE, *ORACLE, "--out", "study/invent-bus")
