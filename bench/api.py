"""How near a whole run through an API comes to its ceiling, concurrency / latency."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

import sightcheck
from bench.ratio import Ratio

LATENCY = 0.2
CONCURRENCY = 32
IMAGES, QUESTIONS = 500, 10  # POPE has 5,127 distinct questions about 500 photos

# In a process of its own, so that it does not share the client's interpreter lock.
SERVER = f"""
import sys
from support.servers import OpenAIServer

def script(asked):
    asked.parts = asked.body = None  # or the record of requests would hold every image
    return "Yes"

with OpenAIServer(script, latency={LATENCY}) as server:
    print(server.url, flush=True)
    sys.stdin.read()
    print(len(server.asked), server.peak, server.asked[-1].at - server.asked[0].at + {LATENCY})
"""


def measure(images: int = IMAGES) -> list[Ratio]:
    """Time `sightcheck.run` from reading the questions to writing the report."""
    import openai  # noqa: F401 (importing is not part of the rate)

    with tempfile.TemporaryDirectory() as scratch, _server() as (url, server):
        folder = Path(scratch)
        data = _questions(folder, images)
        start = time.perf_counter()
        result = sightcheck.run(
            "pope",
            "openai:any",
            data=data,
            images=folder,
            out=folder / "out",
            base_url=url,
            concurrency=CONCURRENCY,
        )["pope"]
        seconds = time.perf_counter() - start
        calls, peak, calling = map(json.loads, server.communicate()[0].split())
    if not result.complete or calls != images * QUESTIONS or peak > CONCURRENCY:
        raise RuntimeError(f"Not a fair run: {calls} calls, {peak} at once, {result.counts}.")
    return [
        Ratio(
            f"An API with {LATENCY * 1000:.0f} ms latency, concurrency {CONCURRENCY}",
            "concurrency / latency",
            measured=calls / seconds / (CONCURRENCY / LATENCY),
            target=0.9,
            note=f"{calls:,} calls with an image each took {calling:.1f} s, "
            f"and the whole run with its report {seconds:.1f} s",
        )
    ]


@contextmanager
def _server() -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
    with subprocess.Popen(
        [sys.executable, "-c", SERVER],
        cwd=Path(__file__).parents[1] / "tests",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        assert server.stdout is not None
        yield server.stdout.readline().strip(), server


def _questions(folder: Path, images: int) -> Path:
    """Made-up photos with the size and weight of COCO's (about 160 kB), and questions on them."""
    random = np.random.default_rng(0)
    rows = []
    for image in range(images):
        blocks = Image.fromarray(random.integers(0, 256, (120, 160, 3), dtype=np.uint8))
        blocks.resize((640, 480)).save(folder / f"{image}.jpg", quality=88)
        rows += [
            {
                "question_id": image * QUESTIONS + number,
                "image": f"{image}.jpg",
                "text": f"Is there a thing {number} in the image?",
                "label": "yes" if number % 2 else "no",
            }
            for number in range(QUESTIONS)
        ]
    (data := folder / "pope_random.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return data
