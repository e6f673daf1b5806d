"""What a local model is shown of a clip."""

from dataclasses import replace

import pytest
import torch
import transformers

from support.local_models import (
    SMOLVLM,
    answered,
    groups,
    hf,
    made_clip,
    recording_logits,
    watching,
)
from support.tiny_models import tiny

VIDEO_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def shown(model, name, clip):
    """The text that the model reads, and the pixels that it sees."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids, pixels = [], []

    def note(module, arguments, output):
        if isinstance(module, (torch.nn.Conv2d, torch.nn.Conv3d)):
            pixels.append(arguments[0])
        elif isinstance(module, torch.nn.Embedding) and module.num_embeddings >= len(tokenizer):
            ids.extend(arguments[0].flatten().tolist())

    with watching(note):
        answered(model, groups((clip, ["What happens?"]), limit=1))
    return tokenizer.decode(ids), torch.cat(pixels)


def test_the_video_model_gets_exactly_the_frames_with_their_times():
    clip = made_clip((0.25, 71.5), duration=80)
    text, pixels = shown(hf(VIDEO_MODEL, dtype="float32"), VIDEO_MODEL, clip)
    assert len(pixels) == 2
    for words in ("0:01:20", "Frame from 00:00", "Frame from 01:11", "at 0.25, 71.50 seconds"):
        assert words in text


def test_the_video_model_shares_a_clip_exactly(caplog):
    asked = groups(
        (made_clip((0.5,)), ["What colour is it?", "Describe what you can see."]), limit=6
    )
    model = hf(VIDEO_MODEL, dtype="float32")
    with recording_logits() as shared:
        given = answered(model, asked)
    with recording_logits() as plain:
        assert answered(hf(VIDEO_MODEL, dtype="float32", share=False), asked) == given
    second_tokens = next(logits for logits in shared if logits.shape[:2] == (2, 1))
    assert torch.allclose(second_tokens[0], plain[1][0], atol=1e-3)
    assert model.work == {"clip encodings": 1, "generations": 2}
    assert not caplog.records


def test_an_image_model_gets_each_frame_after_its_time():
    text, pixels = shown(hf(tiny()), tiny(), made_clip((0.1, 1.25, 1.9)))
    frames = "".join(f"Frame at {time} s:{'<image>' * 16}\n" for time in ("0.10", "1.25", "1.90"))
    assert text == f"USER: {frames}What happens? ASSISTANT:"
    assert len(pixels) == 3


def test_frames_are_not_tiled():
    _, pixels = shown(hf(SMOLVLM, dtype="float32"), SMOLVLM, made_clip((0.5,)))
    assert len(pixels) == 1


@pytest.mark.parametrize("kind", ["qwen2_5_vl", "qwen3_vl", "internvl", "llava_onevision"])
@pytest.mark.parametrize("count", [1, 3, 40])
def test_no_processor_drops_frames(kind, count):
    model = hf(tiny(kind))
    clip = made_clip([0.1 * index for index in range(count)], duration=4)
    changed = replace(clip, frames=(*clip.frames[:-1], clip.frames[-1].rotate(180)))
    with recording_logits() as passes:
        answered(model, groups((clip, ["What?"]), (changed, ["What?"]), limit=1))
    assert not torch.equal(*passes)


def test_qwen_omni_gets_the_true_time_between_frames():
    def seconds_per_pair(times):
        inputs = hf(tiny("qwen2_5_omni"))._prompter.encode(made_clip(times, 20), "What?")
        return float(inputs["video_second_per_grid"][0])

    assert seconds_per_pair((0.1, 0.2, 0.3, 0.4)) == pytest.approx(0.2)
    assert seconds_per_pair((2, 6, 10, 14)) == pytest.approx(8)


def test_a_model_that_hears_gets_the_sound_once():
    model, modules = hf(tiny("qwen2_5_omni")), []
    assert model.takes == {"image", "frames", "sound"}
    asked = groups(*((made_clip(pitch=pitch), ["Who?", "Why?"]) for pitch in (200, 3000, None)))
    with watching(lambda module, *_: modules.append(module)):
        given = answered(model, asked)
    assert given == answered(hf(tiny("qwen2_5_omni"), share=False), asked)
    assert len({given[f"{number}.0"].text for number in range(3)}) == 3
    assert sum(getattr(module, "in_channels", 0) == 128 for module in modules) == 2


def test_a_sound_that_the_processor_would_cut_short_is_refused():
    prompter = hf(tiny("qwen2_5_omni"))._prompter
    assert prompter.encode(made_clip(duration=29, pitch=200), "What?")
    with pytest.raises(ValueError, match="drop the end of 40 s of sound"):
        prompter.encode(made_clip(duration=40, pitch=200), "What?")
