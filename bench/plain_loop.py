"""The baseline: transformers used as its documentation shows, with none of our model code."""

from dataclasses import dataclass

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata

from sightcheck.core.media import Footage


@dataclass(frozen=True)
class Question:
    medium: Image.Image | Footage
    prompt: str
    max_new_tokens: int


class PlainLoop:
    def __init__(self, name: str, tiling: bool) -> None:
        self._processor = AutoProcessor.from_pretrained(name, do_image_splitting=tiling)
        self._model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)

    def answer(self, question: Question) -> str:
        inputs = self._inputs(question.medium, question.prompt)
        ids = self._model.generate(
            **inputs, do_sample=False, max_new_tokens=question.max_new_tokens
        )
        new = ids[0, inputs["input_ids"].shape[1] :]
        return self._processor.decode(new, skip_special_tokens=True).strip()

    @torch.inference_mode()
    def prefix(self, image: Image.Image) -> None:
        """Preprocess, encode and prefill an image: the least that any answer about it costs."""
        inputs = self._inputs(image, "")
        end = int((inputs["input_ids"][0] == self._model.config.image_token_id).nonzero().max()) + 1
        for name in ("input_ids", "attention_mask"):
            inputs[name] = inputs[name][:, :end]
        self._model(**inputs, use_cache=True, logits_to_keep=1)

    def _inputs(self, medium: Image.Image | Footage, prompt: str) -> dict[str, torch.Tensor]:
        content, arguments = [{"type": "image", "image": medium}], {}
        if isinstance(medium, Footage):
            content = [{"type": "video", "video": list(medium.frames)}]
            seconds = ", ".join(format(time, ".2f") for time in medium.times)
            prompt = f"The frames are at {seconds} seconds.\n{prompt}"
            timing = VideoMetadata(
                len(medium.frames), fps=1, duration=medium.duration, frames_indices=[*medium.times]
            )
            arguments = {"do_sample_frames": False, "video_metadata": [timing]}
        return self._processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": prompt}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=arguments,
        )
