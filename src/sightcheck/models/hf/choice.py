"""Choosing the next token of a whole batch as `generate` would, with one wait for the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from sightcheck.models.hf.constraints import hold
from sightcheck.models.hf.drafts import Continuation
from sightcheck.models.hf.hardware import upload
from sightcheck.models.hf.runner import constraints_go_here

# transformers' processors that treat every row alike, so that one of them serves many rows.
_BLIND = {
    "EpsilonLogitsWarper",
    "EtaLogitsWarper",
    "InfNanRemoveLogitsProcessor",
    "LogitNormalization",
    "MinPLogitsWarper",
    "SuppressTokensLogitsProcessor",
    "TemperatureLogitsWarper",
    "TopKLogitsWarper",
    "TopPLogitsWarper",
    "TypicalLogitsWarper",
}
_READS_A_SET = "RepetitionPenaltyLogitsProcessor"  # of tokens, which repeats do not change
_FAR_BELOW = 1e4  # logits; a token this far behind has the probability 0


def choose(rows: Sequence[Continuation], logits: torch.Tensor) -> None:
    """Give each row its next token. `logits` has a line for each of each row's prompts."""
    logits = logits.to(torch.float32, copy=True)
    # Until a decoder is seen to change something, its rows are also decoded without it.
    doubted = [row for row in rows if row.draft.decoder and not row.draft.decoding.changed]
    if any(row.draft.decoder for row in rows):
        sizes = [len(row.draft.prompts) for row in rows]
        parts = dict(zip(rows, torch.split(logits, sizes), strict=True))
        combined = [_combined(row, parts[row]) for row in rows]
        logits = torch.stack(combined + [parts[row][0] for row in doubted])
    lines = [*rows, *doubted]
    altered = logits.new_zeros(len(lines))
    for index, row in enumerate(doubted, len(rows)):
        altered[index] = (logits[index] != logits[rows.index(row)]).any()
    finite, seen = logits.amax(-1).isfinite(), _label_tokens(lines, logits)
    tokens = torch.where(finite, _tokens(lines, logits), -1)
    results = torch.cat([torch.stack([tokens, altered], 1).float(), seen], 1).tolist()
    for row, (token, _, *values) in zip(rows, results, strict=False):
        row.take(int(token) if token >= 0 else None, values)
    for row, (token, acted, *values) in zip(doubted, results[len(rows) :], strict=True):
        row.draft.decoding.acted |= bool(acted)
        row.seen_undecoded.append(values)
        if row.forced is None and row.draft.is_finite and token != row.tokens[-1]:
            row.draft.decoding.changed = True


def _combined(row: Continuation, logits: torch.Tensor) -> torch.Tensor:
    if row.draft.decoder is None:
        return logits[0]
    combined: torch.Tensor = row.draft.decoder.combine(logits)
    # Ruled-out tokens keep the model's own order, in case a constraint allows only such tokens.
    ruled_out = combined.isneginf() & combined.amax().isfinite()
    combined = torch.where(ruled_out, logits[0] + (combined.amax() - _FAR_BELOW), combined)
    return torch.where(logits.amax().isfinite(), combined, torch.nan)


def _label_tokens(rows: Sequence[Continuation], logits: torch.Tensor) -> torch.Tensor:
    """The log-probabilities of the tokens of each row's labels."""
    wanted = [row.draft.scored.tokens if row.draft.scored else [] for row in rows]
    if not any(wanted):
        return logits[:, :0]
    chosen = logits.gather(1, upload(_padded(wanted), logits.device))
    return chosen - logits.logsumexp(-1, keepdim=True)


def _tokens(rows: Sequence[Continuation], logits: torch.Tensor) -> torch.Tensor:
    alike: dict[object, list[int]] = {}
    for index, row in enumerate(rows):
        alike.setdefault(row.draft.decoding, []).append(index)
    if len(alike) == 1:
        return _tokens_alike(rows, logits)
    tokens = torch.empty(len(rows), dtype=torch.long, device=logits.device)
    for indices in alike.values():
        chosen = upload(indices, logits.device)
        tokens[chosen] = _tokens_alike([rows[index] for index in indices], logits[chosen])
    return tokens


def _tokens_alike(rows: Sequence[Continuation], scores: torch.Tensor) -> torch.Tensor:
    for stage in zip(*(row.processors for row in rows), strict=True):
        scores = _processed(stage, rows, scores)
    if not any(row.dice for row in rows):
        return scores.argmax(-1)
    # This is how torch.multinomial draws, but with each row's own dice and no wait.
    noise = torch.ones_like(scores)
    drawn: dict[Continuation, torch.Tensor] = {}
    for row, line in zip(rows, noise, strict=True):
        if row in drawn:
            line.copy_(drawn[row])
        elif row.dice:
            drawn[row] = line.exponential_(generator=row.dice)
    return (scores.softmax(-1) / noise).argmax(-1)


def _processed(stage: Sequence[Any], rows: Sequence[Continuation], scores: torch.Tensor) -> Any:
    """`stage` has each row's own instance of one processor."""
    if stage[0] is constraints_go_here:
        held = [(row.constraint, row.tokens) for row in rows]
        return hold(scores, held, rows[0].draft.decoding.ends)
    kind = type(stage[0]).__name__
    if kind in _BLIND:
        return stage[0](None, scores)
    histories = [row.prompt_ids + row.tokens for row in rows]
    ids = upload(_padded(histories), scores.device)
    if kind == _READS_A_SET:
        return stage[0](ids, scores)
    return torch.cat(
        [
            processor(ids[index : index + 1, : len(history)], scores[index : index + 1])
            for index, (processor, history) in enumerate(zip(stage, histories, strict=True))
        ]
    )


def _padded(lists: Sequence[list[int]]) -> Any:
    """An array of the lists, each filled up with its own last value."""
    width = max(map(len, lists))
    return np.array([each + (each[-1:] or [0]) * (width - len(each)) for each in lists], np.int64)
