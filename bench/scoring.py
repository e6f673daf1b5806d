"""Start-up, scoring, and how time and memory grow with the data."""

import json
import os
import subprocess
import sys
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from PIL import Image

import sightcheck
from bench.ratio import Ratio
from sightcheck.rewards import chair as chair_reward

SIGHTCHECK = Path(sys.executable).with_name("sightcheck")
NUMPY = 'python -c "import numpy"'
ROUNDS = 7


def start_up(data: Path) -> list[Ratio]:
    answers, questions = data / "pope/answers/llava-13b.jsonl", data / "pope/questions/8910"
    numpy, usage, pope = _best(
        _command(sys.executable, "-c", "import numpy"),
        _command(SIGHTCHECK, "--help"),
        _command(SIGHTCHECK, "score", "pope", answers, "--data", questions),
    )
    work = "`score pope`, 8,910 answers with intervals"
    return [
        Ratio("`--help`", NUMPY, usage / numpy, 2, _times(usage, numpy), at_most=True),
        Ratio(work, NUMPY, pope / numpy, 10, _times(pope, numpy), at_most=True),
    ]


def chair(data: Path) -> list[Ratio]:
    """Both sides read the file, find the objects and compute every metric with its interval."""
    os.environ["NLTK_DATA"] = str(data / "chair/nltk_data")
    truth, words = data / "chair/chair.pkl", data / "chair/synonyms.txt"
    captions = data / "chair/captions/llava-1.5_greedy.jsonl"
    ours, theirs = _best(
        partial(sightcheck.Scorer("chair", data=truth), captions),
        partial(sightcheck.Scorer("chair", data=truth, synonyms=words, protocol="opera"), captions),
    )
    command = (SIGHTCHECK, "score", "chair", captions, "--data", truth, "--json")
    opera = _command(*command, "--synonyms", words, "--protocol", "opera")
    cold = _best(_command(*command), opera, rounds=3)
    note = f"{_times(ours, theirs)}; as whole commands, {_times(*cold)}"
    return [Ratio("CHAIR, 500 captions, a loaded `Scorer`", "`opera`", theirs / ours, 30, note)]


def rewards(data: Path) -> list[Ratio]:
    """As in training: each of 500 images has come up before, and gets one new caption."""
    lines = (data / "chair/captions/llava-1.5_greedy.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    reward = chair_reward(data / "chair/chair.pkl")
    captions, images = ([row[name] for row in rows] for name in ("caption", "image_id"))
    [seconds] = _best(partial(reward, completions=captions, image_id=images))
    rate = len(rows) / seconds
    return [Ratio("`rewards.chair`", "2,000 captions a second", rate / 2000, 1, f"{rate:,.0f}/s")]


def growth() -> list[Ratio]:
    with TemporaryDirectory() as scratch:
        usual, tenfold = (_scoring(Path(scratch, str(n)), n) for n in (500, 5000))
        small, large = _best(usual, tenfold, rounds=3)
        (light, few), (heavy, many) = (
            _peak_megabytes(Path(scratch, f"q{q}"), q) for q in (15, 100)
        )
    work, memory = (
        f"Peak memory, 500 photos in a {many:.0f} MB TSV",
        f"{heavy:.0f} MB against {light:.0f} MB",
    )
    return [
        Ratio("Scoring 90,000 rows", "9,000 rows", large / small, 11, _times(large, small), True),
        Ratio(work, f"500 in {few:.0f} MB", heavy / light, 1.1, memory, True),
    ]


def _scoring(folder: Path, images: int) -> Callable[[], object]:
    folder.mkdir()
    chance = np.random.default_rng(0)
    with (folder / "answers.jsonl").open("w") as file:
        for split in ("random", "popular", "adversarial"):
            for n in range(6 * images):
                label, said = chance.choice(["yes", "no"], 2)
                row = {"id": n, "image": f"{n // 6}.jpg", "split": split, "label": label}
                print(json.dumps(row | {"response": said}), file=file)
    return partial(sightcheck.score, "pope", folder / "answers.jsonl")


def _peak_megabytes(folder: Path, quality: int) -> tuple[float, float]:
    """Of a whole run with a model that does nothing; and the megabytes of its data."""
    folder.mkdir()
    chance = np.random.default_rng(0)
    with (folder / "POPE.tsv").open("w") as table:
        print("index\timage\tquestion\tanswer", file=table)
        for n in range(500):
            blocks = Image.fromarray(chance.integers(0, 256, (120, 160, 3), dtype=np.uint8))
            blocks.resize((640, 480)).save(photo := BytesIO(), "JPEG", quality=quality)
            print(n, b64encode(photo.getvalue()).decode(), "A dog?", "no", sep="\t", file=table)
    (folder / "idle.py").write_text("def answer(image, prompt):\n    return 'No'\n")
    command = [SIGHTCHECK, "run", "pope", "--model", "py:idle:answer", "--data", "POPE.tsv"]
    # A child's peak starts from its parent's size, so the parent is a small process of its own.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-c", measure, *command, "--data-dir", "."]
    peak = int(subprocess.check_output(arguments, cwd=folder)) / 1024
    return peak, (folder / "POPE.tsv").stat().st_size / 2**20


def _command(*arguments: object) -> Callable[[], object]:
    return partial(subprocess.run, list(map(str, arguments)), check=True, capture_output=True)


def _best(*works: Callable[[], object], rounds: int = ROUNDS) -> Sequence[float]:
    """The shortest time of each, taking turns so that a slow spell hits them alike."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for position, work in enumerate(works):
            start = perf_counter()
            work()
            best[position] = min(best[position], perf_counter() - start)
    return best


def _times(ours: float, theirs: float) -> str:
    return f"{ours:.3g} s against {theirs:.3g} s"
