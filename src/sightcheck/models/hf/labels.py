"""A closed question's labels as tokens: holding a reply to them, and their probabilities."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sightcheck.models.hf.constraints import Constraint
from sightcheck.models.spellings import Spelling, spellings

# After each start of a spelling, the log-probability of each of `Labels.tokens`.
Continuing = Mapping[Spelling, Sequence[float]]


class Labels(Constraint):
    def __init__(self, labels: Sequence[str], tokenizer: Any) -> None:
        self._labels = labels
        self._spellings = spellings(labels, tokenizer)
        self.tokens = sorted({token for spelling in self._spellings for token in spelling})
        self._by_first = {spelling[:1]: label for spelling, label in self._spellings.items()}
        self.differ_at_once = all(
            self._by_first[spelling[:1]] == label for spelling, label in self._spellings.items()
        )

    @property
    def branches(self) -> list[Spelling]:
        """The fewest runs of tokens to feed a model so as to see every token of every spelling."""
        starts = {spelling[:-1] for spelling in self._spellings}
        return sorted(starts - {start[:cut] for start in starts for cut in range(len(start))})

    def starts_with(self, token: int) -> bool:
        return (token,) in self._by_first

    def first_token_probabilities(self, first: Sequence[float]) -> dict[str, float]:
        return self._shares(self._by_first, {(): first})

    def probabilities(self, continuing: Continuing) -> dict[str, float]:
        """That a reply starts with each label, however it is spelled and split into tokens."""
        return self._shares(self._spellings, continuing)

    def allowed(self, tokens: Sequence[int], ends: Sequence[int]) -> NDArray[np.intp]:
        following = [spelling[len(tokens) :] for spelling in self._begun(tokens)]
        may_end = ends if not following or () in following else ()
        return np.array([*(rest[0] for rest in following if rest), *may_end], np.intp)

    def read(self, tokens: Sequence[int]) -> str | None:
        possible = {self._spellings[spelling] for spelling in self._begun(tokens)}
        return self._spellings.get(tuple(tokens)) or (
            possible.pop() if len(possible) == 1 else None
        )

    def _begun(self, tokens: Sequence[int]) -> list[Spelling]:
        return [each for each in self._spellings if each[: len(tokens)] == tuple(tokens)]

    def _shares(self, spellings: Mapping[Spelling, str], after: Continuing) -> dict[str, float]:
        logs = {
            spelling: sum(after[spelling[:n]][self.tokens.index(t)] for n, t in enumerate(spelling))
            for spelling in spellings
        }
        best = max(logs.values())
        mass = dict.fromkeys(self._labels, 0.0)
        for spelling, label in spellings.items():
            mass[label] += (own := math.exp(logs[spelling] - best))
            # A reply that starts with "10" starts with "1" too, and is not that label's.
            shorter = (spelling[:cut] for cut in reversed(range(len(spelling))))
            if inside := next(filter(spellings.__contains__, shorter), None):
                mass[spellings[inside]] -= own
        total = sum(mass.values())
        if not total > 0:
            raise ValueError("the model gives none of the labels any probability")
        return {label: max(value, 0.0) / total for label, value in mass.items()}
