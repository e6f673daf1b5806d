"""SmolVLM-256M through the command line, with tiling off."""

import json

import pytest

from sightcheck.demo import MODEL, demo_data
from support.command import read_lines, sightcheck

SMOL = ("--model", MODEL, "--model-arg", "processor.do_image_splitting=false")


def test_pope_looks_at_each_image_once(shared, tmp_path):
    data = ("--data", shared / "pope/questions/four-images", "--images", shared / "pope/images")
    done = sightcheck("run", "pope", *SMOL, *data, "--out", tmp_path, "--json")
    assert "72 answers took 4 image encodings, 39 generations" in done.err
    assert (done.json["complete"], done.json["counts"]["items"]) == (True, 72)
    assert done.values["f1"] == pytest.approx(0.643, abs=0.03)  # as through `transformers serve`


def test_every_image_benchmark_shares_one_look_at_the_demo_photographs(tmp_path):
    data, images = demo_data(tmp_path / "clips")
    flags = [f"--data={n}={data[n]}" for n in ("chair", "pope", "mme", "mmbench")]
    flags += ["--images", images["pope"], "--max-new-tokens", 12, "--out", tmp_path]
    done = sightcheck("run", "hallucination", *SMOL, *flags, "--json")
    results = {found["benchmark"]: found for found in map(json.loads, done.out.splitlines())}
    assert " 10 image encodings" in done.err
    read = [row for row in read_lines(tmp_path / "pope/items.jsonl") if row["status"] == "ok"]
    assert len(read) > 60  # the rest are such as "Horse."
    assert sum(row["correct"] for row in read) > 0.9 * len(read)
    assert results["mmbench"]["metrics"]["vanilla_accuracy"]["value"] >= 75
    assert "cat" in read_lines(tmp_path / "chair/items.jsonl")[1]["parsed"]
