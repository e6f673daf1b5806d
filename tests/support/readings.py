"""A fixed corpus of answers, and a hash of how a protocol reads it."""

from pathlib import Path

from sightcheck import score
from sightcheck.core.hashing import digest
from support.command import read_lines, write_rows

CORPUS = Path(__file__).parents[1] / "release" / "corpus"


def fingerprint(benchmark, protocol, folder):
    """The protocol's name with its version, and the hash."""
    rows, settings = _ROWS[benchmark](folder)
    if benchmark == "chair" and protocol != "sightcheck":
        settings["synonyms"] = CORPUS / "synonyms.txt"
    result = score(benchmark, rows, protocol=protocol, **settings)
    read = [(o.response, o.status, o.parsed) for o in result.items if o.response is not None]
    return result.scoring["protocol"], digest(read)[:12]


def _numbered(name):
    return list(enumerate(read_lines(CORPUS / f"{name}.jsonl"), 1))


def _pope(folder):
    return [{"id": n, "label": ("yes", "no")[n % 2], **row} for n, row in _numbered("yes_no")], {}


def _mme(folder):
    return [
        {"image": f"count/{n}.jpg", "label": label, **row, "question": lead + row["question"]}
        for n, row in _numbered("yes_no")
        for lead, label in (("", "yes"), ("Look. ", "no"))
    ], {}


def _mmbench(folder):
    return [
        {"index": n, "question": "Which?", "answer": "A", "response": row["response"]}
        | row["options"]
        for n, row in _numbered("choice")
    ], {}


def _chair(folder):
    return [{"image": n, "objects": ["dog"], **row} for n, row in _numbered("objects")], {}


def _emotrans(folder):
    truths = {"ECD": 1, "ESI": ["fear", "anger"], "NEP": "fear", "ETR": "A reason."}
    rows = _numbered("emotions")
    questions = [
        {"id": n, "video": f"{n}.mp4", "task": row["task"], "people": row["people"]}
        | {"answer": dict.fromkeys(row["people"], truths[row["task"]])}
        for n, row in rows
    ]
    data = write_rows(folder / "questions.jsonl", questions)
    answers = [{"id": n, "response": row["response"]} for n, row in rows]
    return answers, {"data": data, "bertscore_model": "none"}


_ROWS = {"pope": _pope, "mme": _mme, "mmbench": _mmbench, "chair": _chair, "emotrans": _emotrans}
