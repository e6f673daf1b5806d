"""Folders that a release wrote compare with today's, and are reused with no new call."""

import json
import shutil
from pathlib import Path

import pytest

from sightcheck import compare
from support.command import read_lines, sightcheck

STORED = Path(__file__).parents[1] / "stored" / "resumable-1"
DATA = [
    f"--data={name}=inputs/{'chair' if name == 'rating' else name}.jsonl"
    for name in ("chair", "pope", "mme", "mmbench", "rating", "emotrans")
]
RUNS = {
    "greedy": "hallucination emotion --model py:toy:answer --judge py:toy:judge --frames 2 "
    "--option bertscore_model=none",
    "sampled": "pope --model py:toy:sample --model-arg warmth=0.5 --seed 3",
}


def command(name):
    data = DATA if name == "greedy" else ["--data=inputs/pope.jsonl"]
    return ["run", *RUNS[name].split(), *data, "--out", name, "--reuse"]


@pytest.mark.parametrize("name", RUNS)
def test_no_stored_answer_or_verdict_is_asked_for_again(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    monkeypatch.setenv("SIGHTCHECK_DATA", "data")  # the judge's verdicts are kept there
    for line in sightcheck(*command(name), "--json").out.splitlines():
        result = json.loads(line)
        assert result["usage"]["reused"] == result["counts"]["items"]
        assert "judge_calls" not in result["usage"]
    Path("calls.txt").unlink(missing_ok=True)  # an answer that cannot be read has a second ask
    sightcheck(*command(name))
    assert not Path("calls.txt").exists()
    for log in (STORED / name).glob("*/answers.jsonl"):
        now = read_lines(log.relative_to(STORED))
        assert [(r["id"], r["key"]) for r in now] == [(r["id"], r["key"]) for r in read_lines(log)]
    sightcheck(*command(name)[:-1])  # nothing shows that the function's weights are the same
    assert Path("calls.txt").exists()


def test_a_published_protocol_compares_with_today_s(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    data = ("--data", "inputs/pope.jsonl")
    sightcheck("score", "pope", "greedy", *data, "--protocol", "official", "--out", "today")
    [comparison] = compare("official", "today")
    assert comparison.metrics["f1"].delta == 0
