"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from sightcheck.core.version import __version__

SHOWABLE = ("wrong", "unparsed", "failed", "missing", "differing")
_SPEC = "hf:NAME_OR_PATH, openai:NAME, anthropic:NAME, gemini:NAME or py:MODULE:CALLABLE"
_EXIT = (
    "Exit status: 0 complete; 1 a regression, with --fail-on-regression; 2 a bad call or bad "
    "input; 3 scored, but answers are missing or calls failed."
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="sightcheck",
        description="Measure whether multimodal models say what is really there.",
        epilog=_EXIT,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"sightcheck {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = _command(commands, "demo", "evaluate.demo", "run a small model on every benchmark")
    demo.add_argument("--out", type=Path, metavar="DIR", help="default: sightcheck-runs/demo")

    run = _command(commands, "run", "evaluate.run", "have models answer benchmarks, and score them")
    run.add_argument(
        "benchmarks", nargs="+", metavar="BENCHMARK", help="or a suite: hallucination, emotion"
    )
    _add_answering(run)
    _add_scoring(run)

    score = _command(commands, "score", "evaluate.score", "score answers that you already have")
    score.add_argument("benchmark", metavar="BENCHMARK")
    score.add_argument("answers", type=Path, metavar="ANSWERS", help="a file or a folder")
    _add_scoring(score)

    compare = _command(commands, "compare", "results.compare", "test whether runs really differ")
    compare.add_argument("base", type=Path, metavar="BASE", help="the --out of `run` or `score`")
    compare.add_argument("others", type=Path, nargs="+", metavar="OTHER")
    _flag(compare, "--intersect", "use only the items that both runs answered")
    _flag(compare, "--fail-on-regression", "exit 1 if a primary metric is detectably worse")
    compare.add_argument("--seed", type=int, default=0, metavar="N", help="of the bootstrap")
    _add_output(compare)

    report = _command(
        commands, "report", "results.report", "write an HTML report or a paper's table"
    )
    report.add_argument("folders", type=Path, nargs="+", metavar="DIR")
    report.add_argument("--format", choices=("html", "latex", "markdown", "csv"), default="html")
    report.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="default: report.html; for a table, standard output",
    )

    show = _command(commands, "show", "results.show", "print a run's scores, or list its answers")
    show.add_argument("folder", type=Path, metavar="DIR")
    show.add_argument("show", nargs="?", choices=SHOWABLE, help="which answers to list")

    _add_data(_command(commands, "data", "", "fetch, check or make benchmark data"))
    _command(
        commands,
        "list",
        "catalogue.everything",
        "list benchmarks, protocols, options and back ends",
    )
    return parser


def _command(commands: Any, name: str, function: str, summary: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False
    )
    parser.set_defaults(command=function)
    return parser


def _flag(parser: Any, name: str, summary: str) -> None:
    parser.add_argument(name, action="store_true", help=summary)


def _pairs(parser: Any, name: str, form: str, summary: str) -> None:
    def pair(text: str) -> tuple[str, str]:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise ArgumentTypeError(f"{text!r} is not {form}")
        return key.strip(), value

    parser.add_argument(name, type=pair, action="append", default=[], metavar=form, help=summary)


def _add_answering(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("answering")
    add = group.add_argument
    add("--model", action="append", required=True, metavar="SPEC", help=f"{_SPEC}; repeatable")
    _pairs(group, "--model-arg", "KEY=VALUE", "such as dtype=float32; repeatable")
    add("--limit", type=int, metavar="N", help="images, clips or circular groups")
    add("--max-new-tokens", type=int, metavar="N", help="default: the benchmark's")
    add("--base-url", metavar="URL", help="of the model's server")
    add("--workers", type=int, metavar="N", help="copies of the model, on Ray")
    add("--ray-address", metavar="ADDRESS", help="of a running Ray cluster")
    _flag(group, "--dry-run", "say what is missing and how many calls it would take")
    video = parser.add_argument_group("video")
    video.add_argument("--frames", type=int, metavar="N", help="from each clip (default: 8)")
    video.add_argument("--fps", type=float, metavar="RATE", help="frames a second, instead")
    _flag(video, "--no-sound", "send neither sound nor a transcript")
    video.add_argument("--transcriber", metavar="WHISPER", help="for models that take no sound")
    video.add_argument(
        "--decode-timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each clip (default: 120)",
    )


def _add_sources(parser: Any) -> None:
    _pairs(parser, "--option", "KEY=VALUE", "a benchmark's option; `sightcheck list` shows them")
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="for drawing images, sampling and intervals",
    )
    parser.add_argument("--data-dir", metavar="DIR", help="the data folder (or SIGHTCHECK_DATA)")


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
    _pairs(data, "--field", "OURS=THEIRS", "a field's name in your files, as in response=output")
    _add_sources(data)
    group = parser.add_argument_group("scoring")
    add = group.add_argument
    add("--protocol", default="sightcheck", metavar="NAME", help="`published` matches the papers")
    add("--synonyms", metavar="FILE", help="chair: the vocabulary")
    add("--tasks", metavar="ECD,ESI,ETR,NEP", help="emotrans: which tasks")
    add("--against", metavar="ANSWERS", help="rating: other captions, to rate pairwise")
    add("--judge", metavar="SPEC", help="any model, such as openai:gpt-4o")
    _pairs(group, "--judge-arg", "KEY=VALUE", "like --model-arg")
    add("--judge-base-url", metavar="URL", help="of the judge's server")
    add("--concurrency", type=int, metavar="N", help="API calls at once (default: 8)")
    output = _add_output(parser)
    output.add_argument("--out", type=Path, metavar="DIR", help="the output folder")
    output.add_argument("--show", choices=SHOWABLE, help="list these answers after the table")


def _add_output(parser: ArgumentParser) -> Any:
    output = parser.add_argument_group("output")
    _flag(output, "--json", "print one JSON object a line")
    _flag(output, "--allow-partial", "exit 0 even if answers are missing or calls failed")
    return output


def _add_data(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in (("fetch", "download what is lacking"), ("status", "say what is there")):
        command = _command(commands, name, f"data.{name}", summary)
        command.add_argument("benchmarks", nargs="*", metavar="BENCHMARK", help="default: all")
        _add_sources(command)

    pope = _command(
        commands, "build-pope", "data.build_pope", "make POPE questions for your images"
    )
    pope.add_argument(
        "annotations", type=Path, metavar="ANNOTATIONS", help="COCO format, or object lists"
    )
    pope.add_argument("--out", type=Path, required=True, metavar="DIR")
    pope.add_argument("--limit", type=int, default=500, metavar="N", help="images (default: 500)")
    pope.add_argument(
        "--per-image",
        type=int,
        default=3,
        metavar="N",
        help="yes questions, and as many no (default: 3)",
    )
    pope.add_argument("--seed", type=int, default=0, metavar="N")

    meld = _command(commands, "import-meld", "data.import_meld", "make emotion questions from MELD")
    meld.add_argument("table", type=Path, metavar="CSV")
    meld.add_argument("--clips", type=Path, required=True, metavar="DIR")
    meld.add_argument("--out", type=Path, required=True, metavar="FILE")
