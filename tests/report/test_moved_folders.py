"""An output folder keeps the pictures of its page, wherever it goes."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from support.command import sightcheck, write_rows

RED, BLUE = "red", "blue"
_COLOURS = """all => Promise.all(all.map(async image => {
    await image.decode();
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    const [red, , blue] = canvas.getImageData(0, 0, 1, 1).data;
    return red > blue ? "red" : "blue";
}))"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paint(colour):
    Path("data").mkdir(exist_ok=True)
    for number in range(2):
        Image.new("RGB", (8 + number, 8), colour).save(f"data/{number}.bmp")
    rows = [{"image": f"{n}.bmp", "question": "Is it red?", "label": "yes"} for n in range(2)]
    return write_rows(Path("data/q.jsonl"), rows)


def run(colour, *more):
    model = ("--model", "py:support.world:always")
    sightcheck("run", "yesno", "--data", paint(colour), *model, "--out", "out", *more)


def colours(tab, folder):
    tab.goto((Path(folder).absolute() / "report.html").as_uri())
    return tab.locator("article img").evaluate_all(_COLOURS)


def test_a_moved_run_keeps_its_own_images_whatever_lies_at_their_paths(tab):
    run(RED, "--model-arg", "say=Yes")
    moved = Path("out").rename("moved")
    for change in (lambda: paint(BLUE), lambda: shutil.rmtree("data")):
        change()
        (moved / "report.html").unlink()
        sightcheck("report", moved)
        assert colours(tab, moved) == [RED, RED]


def test_a_run_on_changed_images_shows_the_new_ones(tab):
    run(RED, "--model-arg", "say=Yes")
    run(BLUE, "--model-arg", "say=Yes")
    assert colours(tab, "out") == [BLUE, BLUE]


def test_a_study_keeps_each_picture_once_and_a_condition_can_leave_it(tab):
    run(RED, "--sweep", "say=Yes,No,Maybe")
    [album] = Path("out").rglob("*.thumbnails")
    assert len(album.read_text().splitlines()) == 2
    shutil.rmtree("data")
    Path("out/say-No").rename("alone")
    Path("out").rename("moved")
    for page in Path("moved").rglob("report.html"):
        page.unlink()
    for folder in ("moved", "moved/say-Yes", "alone", "alone"):
        sightcheck("report", folder)
        assert colours(tab, folder) == [RED, RED]


def test_a_page_that_is_written_elsewhere_changes_no_folder(tab):
    run(RED, "--model-arg", "say=Yes")
    Path("out/report.thumbnails").unlink()
    sightcheck("report", "out", "--out", "sent/report.html")
    assert colours(tab, "sent") == [RED, RED]
    assert not [*Path().rglob("*.thumbnails")]


def test_a_damaged_album_costs_only_its_pictures(tab):
    run(RED, "--model-arg", "say=Yes")
    Path("out/report.thumbnails").write_bytes(b'\xff\n[1]\n{"key": "a"}\n{"key"')
    sightcheck("report", "out")
    assert colours(tab, "out") == [RED, RED]


def test_a_clip_keeps_its_frames(tab):
    pytest.importorskip("av")
    from support.clips import write_clip

    write_clip(Path("clip.mp4"))
    row = {"id": 1, "video": "clip.mp4", "task": "esi", "answer": {"Ann": ["neutral", "joy"]}}
    data = write_rows(Path("clips.jsonl"), [row])
    answers = write_rows(Path("answers.jsonl"), [{"id": 1, "response": "neutral -> joy"}])
    sightcheck("score", "emotrans", answers, "--data", data, "--out", "out")
    for gone in ("clip.mp4", "out/report.html"):
        Path(gone).unlink()
    sightcheck("report", Path("out").rename("moved"))
    assert len(colours(tab, "moved")) == 1
    tab.get_by_title("Enlarge the frames").click()
    assert tab.locator("dialog img").count() == 6
