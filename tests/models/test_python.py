from pathlib import Path

import pytest
from support import world
from support.command import read_lines, refusal, sightcheck, start


@pytest.fixture
def command(tmp_path, monkeypatch, request):
    """Writes a module of the user's, and gives the command that runs its `answer`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    data = world.write_pope(tmp_path / "pope", 2)
    module = f"method_{abs(hash(request.node.name))}"

    def write(source):
        (tmp_path / f"{module}.py").write_text(source)
        return (
            "run",
            "pope",
            "--model",
            f"py:{module}:answer",
            "--data",
            data,
            "--out",
            "out",
            "--json",
        )

    return write


def test_a_callable_can_take_all_of_an_images_prompts(command):
    done = sightcheck(
        *command(
            "def answer(image, prompts):\n    print('noise')\n    return ['Yes'] * len(prompts)"
        )
    )
    assert done.values["yes_ratio"] == 1
    assert "12 answers took 2 calls" in done.err


@pytest.mark.parametrize(
    ("body", "error"),
    [("1 / 0", "ZeroDivisionError: division by zero"), ("None", "it returned None")],
)
def test_a_fault_in_the_callable_is_a_failed_call(command, body, error):
    done = sightcheck(*command(f"def answer(image, prompt):\n    return {body}"), status=3)
    assert (done.json["counts"]["failed"], done.values["f1"]) == (12, None)
    assert error in read_lines(Path("out/pope/answers.jsonl"))[0]["error"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def answers(image, prompt): ...", "Did you mean 'answers'?"),
        ("def answer(img, question): ...", "no parameter named prompt"),
        ("def answer(image, prompt, alpha): ...", "missing a required argument: 'alpha'"),
        ("def answer(prompt): ...", "needs a model that takes image"),
        ("import no_such_package", "No module named 'no_such_package'"),
    ],
)
def test_a_callable_that_cannot_serve_is_found_first(command, source, message):
    assert message in refusal(*command(source))
    assert not Path("out").exists()


def test_editing_the_method_or_what_it_imports_gives_new_answers(command):
    def said(helper, suffix=""):
        Path("helper.py").write_text(f"def say():\n    return {helper!r}\n")
        source = f"from helper import say\ndef answer(image, prompt):\n    return say(){suffix}\n"
        with start(*command(source)) as process:
            process.communicate()
        return {row["response"] for row in read_lines(Path("out/pope/answers.jsonl"))}

    assert said("Yes") == {"Yes"}
    assert said("No") == {"No"}
    assert said("No", " + '.'") == {"No."}


def test_the_shipped_example(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "my_decoding.py"
    data = world.write_objects(tmp_path, 1)
    model = ("--model", f"py:{example}:answer", "--model-arg", "penalty=1.1", "--max-new-tokens", 4)
    assert (
        sightcheck(
            "run", "chair", *model, "--data", data, "--out", tmp_path / "out", "--json"
        ).values["length"]
        >= 2
    )
