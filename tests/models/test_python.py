import json
from pathlib import Path

import pytest

from sightcheck import SightcheckError, run
from support import world
from support.command import read_lines, refusal, sightcheck, start


def responses(out):
    return {row["response"] for row in read_lines(Path(out, "pope/answers.jsonl"))}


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
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("None", "it returned None"),
        ("__import__('sys').exit(0)", "SystemExit"),
    ],
)
def test_a_fault_in_the_callable_is_a_failed_call(command, body, error):
    first = "calls = []\ndef answer(image, prompt):\n    calls.append(1)\n"
    done = sightcheck(*command(f"{first}    return {body} if calls[1:] else 'No'"), status=3)
    assert done.json["counts"]["failed"] == 9  # the first call serves three equal questions
    assert error in read_lines(Path("out/pope/answers.jsonl"))[-1]["error"]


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


@pytest.mark.parametrize(
    ("file", "statement", "use"),
    [
        ("words.py", "from words import WORD", "WORD"),
        ("loose/inner.py", "import json, loose.inner", "loose.inner.WORD"),
        ("nested/deep.py", "from nested import (\n    deep as d,  # the words\n)", "d.WORD"),
    ],
)
def test_editing_what_the_method_imports_gives_new_answers(command, file, statement, use):
    Path(file).parent.mkdir(exist_ok=True)
    for word, suffix in (("Yes", ""), ("No", ""), ("No", ".")):
        Path(file).write_text(f"WORD = {word!r}")
        sightcheck(
            *command(f"{statement}\ndef answer(image, prompt):\n    return {use} + {suffix!r}")
        )
        assert responses("out") == {word + suffix}


def test_two_files_of_one_name_are_two_models(command):
    data = command("")[4:6]
    for folder, word in (("a", "Yes"), ("b", "No")):
        Path(folder).mkdir()
        Path(folder, "said.py").write_text(f"WORD = {word!r}")
        Path(folder, "twin.py").write_text(
            "def f(image, prompt):\n    import said\n    return said.WORD"
        )
    done = sightcheck(
        "run", "pope", *data, "--model=py:a/twin.py:f", "--model=py:b/twin.py:f", "--json"
    )
    assert [responses(json.loads(line)["out"]) for line in done.out.splitlines()] == [
        {"Yes"},
        {"No"},
    ]


def test_arguments_must_be_such_that_a_change_shows():
    with pytest.raises(SightcheckError, match="must be JSON or paths"):
        run("pope", world.ORACLE, model_args={"invent": object()})


def test_keys_in_errors_and_arguments_are_not_written(command, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := "sk-0123456789abcdef")
    source = "def answer(image, prompt, key):\n    raise OSError(f'refused ?key={key}')"
    done = sightcheck(*command(source), "--model-arg", f"key={key}", status=2)
    written = [path.read_text() for path in Path("out").rglob("*.*")]
    assert key not in "".join([done.out, done.err, *written])
    assert "?key=[hidden]" in done.err


def test_what_native_code_prints_stays_out_of_the_json(command):
    source = "import os\ndef answer(image, prompt):\n    os.write(1, b'noise')\n    return 'Yes'"
    with start(*command(source)) as process:
        assert json.loads(process.communicate()[0])["complete"]


def test_the_shipped_example(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "my_decoding.py"
    data = world.write_objects(tmp_path, 1)
    model = (
        "--model",
        f"py:{example}:answer",
        "--model-arg",
        "penalty=1.1",
        "--max-new-tokens",
        12,
    )
    assert (
        sightcheck(
            "run", "chair", *model, "--data", data, "--out", tmp_path / "out", "--json"
        ).values["length"]
        >= 2
    )
