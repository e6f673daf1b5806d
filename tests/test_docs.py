"""The manual's offline examples run, its links lead somewhere, and its figures are ours."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import sightcheck

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in BLOCK.findall(page.read_text()):
        done = subprocess.run(
            [*RUNNERS[language], code],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr.decode()


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_our_figures_beside_the_published_ones(shared, monkeypatch):
    monkeypatch.chdir(shared)
    monkeypatch.setattr("nltk.data.path", [str(shared / "chair/nltk_data")])
    rows = re.findall(
        r"\| `(\w+)` \| [\d.]+ \| ([\d.]+) \| `(.*)` \|", (ROOT / "docs/published.md").read_text()
    )
    assert len(rows) > 10
    results = {}
    for metric, figure, arguments in rows:
        truth = "--data chair/chair.pkl --synonyms chair/synonyms.txt" * arguments.startswith(
            "chair"
        )
        if arguments not in results:
            results[arguments] = sightcheck(
                "score", *arguments.split(), *truth.split(), "--json"
            ).values
        assert f"{results[arguments][metric]:.{len(figure.partition('.')[2])}f}" == figure
