"""The grammar of `demo`, `run` and `score`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from sightcheck.cli.parser.parts import SHOWABLE, add_output, add_sources, command, flag, pairs

_SPEC = "hf:NAME_OR_PATH, openai:NAME, anthropic:NAME, gemini:NAME or py:MODULE:CALLABLE"


def add_commands(commands: Any) -> None:
    demo = command(commands, "demo", "evaluate.demo", "run a small model on every benchmark")
    demo.add_argument("--out", type=Path, metavar="DIR", help="default: sightcheck-runs/demo")

    run = command(commands, "run", "evaluate.run", "have models answer benchmarks, and score them")
    run.add_argument(
        "benchmarks",
        nargs="+",
        metavar="BENCHMARK",
        help="or a suite; `sightcheck list` shows both",
    )
    _add_answering(run)
    _add_scoring(run)

    score = command(commands, "score", "evaluate.score", "score answers that you already have")
    score.add_argument("benchmark", metavar="BENCHMARK")
    score.add_argument("answers", type=Path, metavar="ANSWERS", help="a file or a folder")
    _add_scoring(score)


def _add_answering(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("answering")
    add = group.add_argument
    add("--model", action="append", required=True, metavar="SPEC", help=f"{_SPEC}; repeatable")
    pairs(group, "--model-arg", "KEY=VALUE", "such as dtype=float32; repeatable")
    add("--limit", type=int, metavar="N", help="images, clips or circular groups")
    add("--max-new-tokens", type=int, metavar="N", help="default: the benchmark's")
    add("--base-url", metavar="URL", help="of the model's server")
    add("--workers", type=int, metavar="N", help="copies of the model, on Ray")
    add("--ray-address", metavar="ADDRESS", help="of a running Ray cluster")
    flag(group, "--dry-run", "say what is missing and how many calls it would take")
    video = parser.add_argument_group("video")
    video.add_argument("--frames", type=int, metavar="N", help="from each clip (default: 8)")
    video.add_argument("--fps", type=float, metavar="RATE", help="frames a second, instead")
    flag(video, "--no-sound", "send neither sound nor a transcript")
    video.add_argument("--transcriber", metavar="WHISPER", help="for models that take no sound")
    video.add_argument(
        "--decode-timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each clip (default: 120)",
    )


def _add_scoring(parser: ArgumentParser) -> None:
    data = parser.add_argument_group("data")
    for name, what in (("--data", "questions and truth"), ("--images", "the images or clips")):
        data.add_argument(
            name,
            action="append",
            default=[],
            metavar="PATH",
            help=f"{what}; BENCHMARK=PATH names one",
        )
    pairs(data, "--field", "OURS=THEIRS", "a field's name in your files, as in response=output")
    add_sources(data)
    group = parser.add_argument_group("scoring")
    add = group.add_argument
    add("--protocol", default="sightcheck", metavar="NAME", help="`published` matches the papers")
    add("--synonyms", metavar="FILE", help="the vocabulary of objects")
    add("--tasks", metavar="A,B", help="which of a benchmark's tasks")
    add("--against", metavar="ANSWERS", help="other captions, to rate pairwise")
    add("--judge", metavar="SPEC", help="any model, such as openai:gpt-4o")
    pairs(group, "--judge-arg", "KEY=VALUE", "like --model-arg")
    add("--judge-base-url", metavar="URL", help="of the judge's server")
    add("--concurrency", type=int, metavar="N", help="API calls at once (default: 8)")
    output = add_output(parser)
    output.add_argument("--out", type=Path, metavar="DIR", help="the output folder")
    output.add_argument("--show", choices=SHOWABLE, help="list these answers after the table")
