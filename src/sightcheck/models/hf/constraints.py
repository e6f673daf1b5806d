"""Holding a reply to a form, token by token."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from sightcheck.models.hf.hardware import upload


class Constraint(ABC):
    """It reads its state from the tokens written so far, so it works under beam search too."""

    @abstractmethod
    def allowed(self, tokens: Sequence[int], ends: Sequence[int]) -> NDArray[np.intp]:
        """The tokens that may come next."""

    @abstractmethod
    def read(self, tokens: Sequence[int]) -> str | None:
        """The reply's text, or None if the tokens do not complete the form."""

    def instead_of_ending(self, tokens: Sequence[int]) -> int | None:
        """The token to write if the model wants to stop too early."""
        return None


def hold(
    scores: torch.Tensor,
    rows: Sequence[tuple[Constraint | None, Sequence[int]]],
    ends: list[int],
) -> torch.Tensor:
    """Rule out what each row's constraint does not allow after that row's tokens."""
    free = np.array([[constraint is None] for constraint, _ in rows])
    if free.all():
        return scores
    allowed, stands_in = np.repeat(free, scores.shape[1], 1), np.zeros(scores.shape, bool)
    for index, (constraint, tokens) in enumerate(rows):
        if constraint is not None:
            allowed[index, constraint.allowed(tokens, ends)] = True
            if (token := constraint.instead_of_ending(tokens)) is not None:
                stands_in[index, token] = True
    device = scores.device
    if ends and stands_in.any():
        wish = scores[:, upload(ends, device)].amax(-1, keepdim=True)
        scores = torch.where(upload(stands_in, device), scores.maximum(wish), scores)
    # The form outranks rules such as no_repeat_ngram_size, which could leave no token.
    scores = torch.where(upload(free, device), scores, scores.clamp(min=-1e9))
    return scores.masked_fill(upload(~allowed, device), -torch.inf)
