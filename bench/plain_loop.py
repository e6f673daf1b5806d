"""The baseline: transformers used as its documentation shows, with none of our model code."""

import zlib
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import logging
from transformers.video_utils import VideoMetadata

from sightcheck.core.media import Clip


@dataclass(frozen=True)
class Question:
    medium: Image.Image | Clip
    prompt: str
    max_new_tokens: int


class PlainLoop:
    def __init__(self, name: str, tiling: bool) -> None:
        logging.disable_progress_bar()
        self._processor = AutoProcessor.from_pretrained(name)
        self._processor.image_processor.do_image_splitting = tiling
        self._model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
        self._passes: list[float] = []  # when each forward pass of the latest answer ended
        self._model.register_forward_hook(lambda *_: self._passes.append(perf_counter()))
        self.prefill_seconds: list[float] = []  # for each answer: to preprocess, encode and prefill

    def answer(self, question: Question) -> str:
        self._passes.clear()
        start = perf_counter()
        inputs = self._inputs(question.medium, question.prompt)
        ids = self._model.generate(
            **inputs, do_sample=False, max_new_tokens=question.max_new_tokens
        )
        self.prefill_seconds.append(self._passes[0] - start)
        new = ids[0, inputs["input_ids"].shape[1] :]
        return self._processor.decode(new, skip_special_tokens=True).strip()

    @torch.inference_mode()
    def contrast(self, question: Question, method: Any) -> str:
        """Greedy decoding with a second pass, on a noised image, for each token."""
        inputs = self._inputs(question.medium, question.prompt)
        [noised] = method.views(question.medium, zlib.crc32(question.medium.tobytes()))
        passes = [inputs, {**inputs, "pixel_values": noised(inputs["pixel_values"])}]
        tokens: list[int] = []
        ends = torch.tensor(self._model.generation_config.eos_token_id)
        while len(tokens) < question.max_new_tokens:
            outputs = [self._model(**each, logits_to_keep=1) for each in passes]
            token = method.combine(torch.stack([out.logits[0, -1] for out in outputs])).argmax()
            if torch.isin(token, ends):
                break
            tokens.append(int(token))
            passes = [{"input_ids": token.view(1, 1), "cache": out.cache} for out in outputs]
        return self._processor.decode(tokens, skip_special_tokens=True).strip()

    def _inputs(self, medium: Image.Image | Clip, prompt: str) -> dict[str, torch.Tensor]:
        content, arguments = [{"type": "image", "image": medium}], {}
        if isinstance(medium, Clip):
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
