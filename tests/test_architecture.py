import json
import re
from pathlib import Path

from support import world
from support.command import start, write_rows

ROOT = Path(__file__).parents[1]


def test_imports_flow_as_the_manual_says():
    table = re.findall(
        r"^\| `(\w+)` \| .* \|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    allowed = {package: {package, *re.findall(r"\w+", imports)} for package, imports in table}
    packages = {path.parent.name for path in ROOT.glob("src/sightcheck/*/__init__.py")}
    assert packages - {"demo", "cli"} == allowed.keys()
    for package, may_import in allowed.items():
        for file in (ROOT / "src/sightcheck" / package).rglob("*.py"):
            imported = set(
                re.findall(r"^ *(?:from|import) sightcheck\.(\w+)", file.read_text(), re.MULTILINE)
            )
            assert imported <= may_import, file


def test_a_third_party_benchmark_plugs_in(tmp_path):
    (tmp_path / "colours.py").write_text((ROOT / "examples/colours.py").read_text())
    (info := tmp_path / "colours-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: colours\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sightcheck.benchmarks]\ncolours = colours:Colours\n")
    rows = [{"id": n, "image": world.name(n), "colour": c} for n, c in ((1, "black"), (2, "red"))]
    data = write_rows(world.write_images(tmp_path) / "data.jsonl", rows)
    model = ("--model", "py:support.world:always", "--model-arg", "say=Black.")
    for command in (("run", "colours", *model, "--out", "out"), ("score", "colours", "out")):
        with start(*command, "--data", data, "--json", cwd=tmp_path) as process:
            out, err = process.communicate()
        assert process.returncode == 0, err
        assert json.loads(out)["metrics"]["accuracy"]["value"] == 50
