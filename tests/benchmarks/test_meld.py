import shutil

import pytest

from sightcheck.benchmarks.emotrans import EmoTrans
from sightcheck.benchmarks.emotrans.meld import import_meld
from sightcheck.core.benchmark import Setup
from sightcheck.core.errors import SightcheckError
from sightcheck.core.media import Speech
from support.clips import write_clip

HEADER = "Sr No.,Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID,StartTime,EndTime\n"
UTTERANCES = [
    ("It{}s late.", "Ann", "neutral", 0, 0, 1),
    ("Hooray!", "Ann", "joy", 0, 1, 3),
    ("Already used.", "Ann", "anger", 0, 2, 5),
    ("Another speaker.", "Bo", "fear", 0, 3, 7),
    ("The same mood.", "Bo", "fear", 0, 4, 9),
    ("Another dialogue.", "Bo", "sadness", 1, 0, 1),
    ("Much later.", "Bo", "joy", 1, 1, 40),
    ("Overlapping.", "Bo", "anger", 1, 2, 41),
    ("Its clip is missing.", "Cy", "joy", 2, 0, 1),
    ("So this is left out.", "Cy", "fear", 2, 1, 3),
    ("Its clip is damaged.", "Cy", "joy", 3, 0, 1),
    ("So this is left out.", "Cy", "fear", 3, 1, 3),
]
TABLE = HEADER + "".join(
    f'1,{text},{who},{emotion},{dialogue},{number},"0:00:{at:02},000","00:00:{at + 1:02},500"\n'
    for text, who, emotion, dialogue, number, at in UTTERANCES
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meld")
    clip = write_clip(folder / "any.mp4", layout="5.1")
    for *_, dialogue, number, _ in UTTERANCES:
        shutil.copy(clip, folder / f"dia{dialogue}_utt{number}.mp4")
    (folder / "dia2_utt0.mp4").unlink()
    (folder / "dia3_utt0.mp4").write_bytes(clip.read_bytes()[:999])
    return folder


@pytest.mark.parametrize("apostrophe", [b"\x92", b"\xc2\x92", b"\xc3\x82\xc2\x92"])
def test_consecutive_utterances_of_one_speaker_become_a_clip(clips, tmp_path, caplog, apostrophe):
    (tmp_path / "dev.csv").write_bytes(TABLE.encode().replace(b"{}", apostrophe))
    assert import_meld(tmp_path / "dev.csv", clips, tmp_path / "out/meld.jsonl") == 6
    assert "1 missing clips: dia2_utt0.mp4" in caplog.text
    assert "dia3_utt0.mp4 does not decode" in caplog.text
    dataset = EmoTrans(Setup(data=tmp_path / "out/meld.jsonl", needs_media=True)).load()
    assert dataset.edition == "MELD"
    answers = [item.truth["A"] for item in dataset.items]
    assert answers == [1, ["neutral", "happiness"], "happiness", 0, "fear", "fear"]
    ecd, _, nep, *_ = dataset.items
    assert (ecd.extra["times"], nep.medium.until) == ({"A": [2]}, 2)
    assert nep.medium.transcript == (Speech("It’s late.", 2), Speech("Hooray!"))


def test_bad_input(clips, tmp_path):
    (tmp_path / "dev.csv").write_text(TABLE)
    with pytest.raises(SightcheckError, match="no two consecutive utterances"):
        import_meld(tmp_path / "dev.csv", tmp_path, tmp_path / "meld.jsonl")
    (tmp_path / "dev.csv").write_text(TABLE.replace("neutral", "calm"))
    with pytest.raises(SightcheckError, match="2: its emotion is 'calm'"):
        import_meld(tmp_path / "dev.csv", clips, tmp_path / "meld.jsonl")
