"""BERTScore beside the bert-score package, which needs transformers 4 and so a venv of its own."""

import json
import random
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from bench.ratio import Ratio

_VENV = Path(__file__).resolve().parents[1] / ".venv-bert-score"
_ROUNDS = 3

_CLAUSES = (
    "she starts out relaxed and listens with a slight smile",
    "his brows drop when the waiter brings the wrong dish",
    "the news of the accident makes her voice tremble",
    "he laughs",
    "her eyes widen as the door opens on a room full of friends",
    "he looks away, sighs and stops answering",
    "nothing that the other speaker says seems to reach him",
    "she wrinkles her nose at the smell and pushes the plate aside",
)

# Each side warms up, then scores the pairs on standard input; loading the model is not timed.
_TIMED = """
import json, sys, time
model, layer, pairs = json.load(sys.stdin)
{setup}
score(pairs[:2])
started = time.perf_counter()
scores = score(pairs)
print(json.dumps([time.perf_counter() - started, scores]))
"""
_OURS = """
from sightcheck.metrics.bertscore import BertScorer
scorer = BertScorer(model, layer)
score = lambda pairs: [found.f1 for found in scorer.score(pairs)]
"""
_THEIRS = """
from bert_score import BERTScorer
scorer = BERTScorer(model_type=model, num_layers=layer)
score = lambda pairs: scorer.score(*map(list, zip(*pairs)))[2].tolist()
"""


def measure(model="FacebookAI/roberta-large", layer=17, pairs=96, rounds=_ROUNDS) -> list[Ratio]:
    job = json.dumps([model, layer, _pairs(pairs)])
    python = _their_python()
    runs = [(_time(sys.executable, _OURS, job), _time(python, _THEIRS, job)) for _ in range(rounds)]
    (ours, our_scores), (theirs, their_scores) = (min(side) for side in zip(*runs, strict=True))
    gap = max(abs(a - b) for a, b in zip(our_scores, their_scores, strict=True))
    if gap > 1e-4:
        raise AssertionError(f"BERTScore differs from bert-score's by {gap:.1e}")
    note = f"{ours:.1f} s and {theirs:.1f} s, best of {rounds}; scores within {gap:.0e}"
    work = f"BERTScore, {pairs} rationales, {model.rpartition('/')[2]}"
    return [Ratio(work, "bert-score 0.3.13 on transformers 4", theirs / ours, 1.3, note)]


def _pairs(count: int) -> list[list[str]]:
    """Rationales of one to six clauses. All differ, since both sides encode a repeat only once."""
    chance = random.Random(0)

    def rationale(number: int) -> str:
        clauses = chance.sample(_CLAUSES, chance.randint(1, 6))
        return f"At {number} seconds {', and '.join(clauses)}."

    return [[rationale(2 * n), rationale(2 * n + 1)] for n in range(count)]


def _time(python: str, setup: str, job: str) -> list:
    command = [python, "-c", _TIMED.format(setup=setup)]
    done = subprocess.run(command, input=job, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def _their_python() -> str:
    """The venv sees this one's packages after its own, so that torch is not installed twice."""
    python, ready = str(_VENV / "bin" / "python"), _VENV / "ready"
    if not ready.exists():
        venv.create(_VENV, clear=True, with_pip=True)
        packages = next(_VENV.glob("lib/*/site-packages"))
        (packages / "main.pth").write_text(sysconfig.get_path("purelib") + "\n")
        wanted = ["bert-score==0.3.13", "transformers==4.57.6"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        ready.touch()
    return python
