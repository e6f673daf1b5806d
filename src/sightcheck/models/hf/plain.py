"""The plain path: one ordinary `generate` call per request."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import torch

from sightcheck.core.model import Group, Reply, Request
from sightcheck.models.hf.memo import Memo, remembering
from sightcheck.models.hf.prompts import Medium
from sightcheck.models.hf.runner import Runner


class Plain:
    """With `reuse`, a medium is still preprocessed once, and its features are computed once."""

    def __init__(self, runner: Runner, reuse: bool) -> None:
        self._runner, self._reuse = runner, reuse
        towers = [runner.model.get_encoder(modality=kind) for kind in ("image", "audio")]
        self.towers = [tower for tower in towers if tower is not runner.model]

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        for group in groups:
            with ExitStack() as stack:
                memos = []
                if self._reuse and len(group.requests) > 1:
                    stack.enter_context(self._runner.preprocessing_once())
                    for tower in self.towers:
                        memos += [stack.enter_context(remembering(tower, "forward", copy.deepcopy))]
                for request in group.requests:
                    try:
                        reply = self._generate(group.medium, request, memos)
                    except Exception as error:  # noqa: BLE001 - it becomes the reply's status
                        reply = self._runner.failure(request, error)
                    yield reply

    def _generate(self, medium: Medium, request: Request, memos: list[Memo]) -> Reply:
        runner = self._runner
        inputs = runner.encode(medium, request)
        known = sum(len(memo.computed) for memo in memos)
        device = runner.model.device
        others = [] if device.type == "cpu" else [device]
        with torch.random.fork_rng(others, device_type=device.type):
            torch.manual_seed(request.seed)
            tokens = runner.generate(inputs, request)[0].tolist()
        if not known or sum(len(memo.computed) for memo in memos) > known:
            runner.count_encoding(medium)
        prompt = inputs["input_ids"][0].tolist()
        if runner.model.config.is_encoder_decoder or runner.text_config.is_encoder_decoder:
            tokens = tokens[1:]  # the decoder's start token
        elif tokens[: len(prompt)] == prompt:
            tokens = tokens[len(prompt) :]
        return runner.reply(request, len(prompt), tokens)
