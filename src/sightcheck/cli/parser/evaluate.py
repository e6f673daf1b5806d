"""The grammar of `demo`, `run` and `score`."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from sightcheck.cli.parser.parts import SHOWABLE, add_output, add_sources, command, flag, pairs
from sightcheck.core.judging import SUGGESTED_JUDGE

_SPEC = "hf:NAME_OR_PATH, openai:NAME, anthropic:NAME, gemini:NAME or py:MODULE:CALLABLE"


def add_commands(commands: Any) -> None:
    demo = command(commands, "demo", "demo.demo", "run a small study with a small model")
    demo.add_argument("--out", type=Path, metavar="DIR", help="default: sightcheck-runs/demo")

    add_run(
        command(commands, "run", "evaluate.run", "have models answer benchmarks, and score them")
    )

    score = command(commands, "score", "evaluate.score", "score answers that you already have")
    score.add_argument("benchmark", metavar="BENCHMARK")
    score.add_argument("answers", type=Path, metavar="ANSWERS", help="a file or a folder")
    _add_scoring(score)
    _add_dry_run(score, "--judge-price", "--price")


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument(
        "benchmarks",
        nargs="*",
        metavar="BENCHMARK",
        help="or a suite; `sightcheck list` shows both",
    )
    _add_answering(parser)
    _add_study(parser)
    _add_scoring(parser)
    cost = _add_dry_run(parser, "--judge-price")
    cost.add_argument("--price", type=_price, metavar="IN,OUT", help="the same for the model")


def _add_study(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("studies")
    pairs(
        group,
        "--sweep",
        "KEY=V1,V2",
        "a model argument, decoder, decoder.KEY, option.KEY, system, answer_by, "
        "max_new_tokens, frames, fps or sound; several multiply",
        replaces=False,
    )
    group.add_argument("--seeds", type=_seeds, metavar="0,1,2", help="for sampling only")
    group.add_argument(
        "--control",
        action="append",
        default=[],
        metavar="NAME",
        help="no-image, shuffled, masked or masked-box; for video, still or reversed; repeatable",
    )
    group.add_argument("--annotations", metavar="FILE", help="COCO's instances, for masked")
    group.add_argument("--study", type=Path, metavar="FILE", help="TOML with named conditions")


def _add_dry_run(parser: ArgumentParser, *judge_price: str) -> Any:
    group = parser.add_argument_group("cost")
    flag(group, "--dry-run", "say what is missing, and how many calls and tokens it would take")
    group.add_argument(
        *judge_price, type=_price, metavar="IN,OUT", help="of a million of the judge's tokens"
    )
    return group


def _seeds(text: str) -> list[int]:
    try:
        return [int(seed) for seed in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of whole numbers, as in 0,1,2") from None


def _price(text: str) -> tuple[float, float]:
    if not (found := re.fullmatch(r"\$?(\d*\.?\d+)\s*[,/]\s*\$?(\d*\.?\d+)", text.strip())):
        raise ArgumentTypeError(
            f"{text!r} is not the price of a million input and output tokens, as in 1.25,10"
        )
    return float(found[1]), float(found[2])


def _add_answering(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("answering")
    add = group.add_argument
    add("--model", action="append", metavar="SPEC", help=f"{_SPEC}; repeatable, or a glob")
    pairs(group, "--model-arg", "KEY=VALUE", "such as dtype=float32; repeatable")
    add("--system", metavar="TEXT", help="a system message")
    add(
        "--answer-by",
        choices=("generate", "constrained", "likelihood"),
        default="generate",
        help="closed questions: write freely, hold to the allowed answers, or take the likeliest",
    )
    flag(group, "--confidence", "record each allowed answer's probability")
    add("--decoder", metavar="NAME", help="a decoding method: vcd, or FILE.py:CLASS")
    pairs(group, "--decoder-arg", "KEY=VALUE", "such as alpha=1; repeatable")
    add("--limit", type=int, metavar="N", help="images, clips or circular groups")
    add("--max-new-tokens", type=int, metavar="N", help="default: the benchmark's, plus reasoning")
    add("--base-url", metavar="URL", help="of the model's server")
    add("--workers", type=int, metavar="N", help="copies of the model, on Ray")
    add("--gpus-per-worker", type=int, metavar="N", help="for a model that one GPU cannot hold")
    add("--ray-address", metavar="ADDRESS", help="of a running Ray cluster")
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
    add("--judge", metavar="SPEC", help=f"any model, such as {SUGGESTED_JUDGE}")
    pairs(group, "--judge-arg", "KEY=VALUE", "like --model-arg")
    add("--judge-base-url", metavar="URL", help="of the judge's server")
    add("--concurrency", type=int, metavar="N", help="API calls at once (default: 8)")
    output = add_output(parser)
    output.add_argument("--out", type=Path, metavar="DIR", help="the output folder")
    flag(
        output,
        "--reuse",
        "keep stored answers and verdicts: you vouch for the weights",
    )
    output.add_argument("--show", choices=SHOWABLE, help="list these answers after the table")
