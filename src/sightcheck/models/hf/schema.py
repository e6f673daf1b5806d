"""Decoding that can only spell a flat JSON object of a given schema."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

_TEXT = r'[^"\\\x00-\x1f]*'  # what a JSON string holds without escapes

# A stretch of the reply: one of these spellings, or (None) the inside of a free string.
_Piece = tuple[str, ...] | None


class Vocabulary:
    """What each token adds to a text."""

    def __init__(self, tokenizer: Any, ends: Sequence[int]) -> None:
        # Decoded after another token, since some tokenizers drop the space that starts a text.
        anchor = tokenizer.encode("a", add_special_tokens=False)
        pairs = [anchor, *([*anchor, token] for token in range(len(tokenizer)))]
        start, *texts = tokenizer.batch_decode(
            pairs, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        self.ends = list(ends)
        self.texts = {token: text[len(start) :] for token, text in enumerate(texts)}
        spoken = {t: text for t, text in self.texts.items() if text and t not in self.ends}
        self._tokens = {text: token for token, text in spoken.items()}
        self._quoting = {token: text for token, text in spoken.items() if '"' in text}
        self.inside_string = torch.tensor([t for t in spoken if re.fullmatch(_TEXT, spoken[t])])

    def first(self, text: str) -> int:
        """The longest token that starts the text."""
        for length in range(len(text), 0, -1):
            if text[:length] in self._tokens:
                return self._tokens[text[:length]]
        raise ValueError(f"the model has no token for {text[0]!r}, so it cannot reply in JSON")

    def count(self, text: str) -> int:
        return 1 + self.count(text[len(self.texts[self.first(text)]) :]) if text else 0

    def closing(self, ending: str) -> list[int]:
        """The tokens that close a string, perhaps after some text, and go on as `ending` does."""
        return [
            token
            for token, text in self._quoting.items()
            if ending.startswith(re.sub(_TEXT, "", text, count=1))
        ]


class FollowSchema:
    """A logits processor. It reads its state from the tokens, so it works under beam search too."""

    def __init__(self, schema: Mapping[str, Any], vocabulary: Vocabulary, limit: int) -> None:
        self._pieces = _pieces(schema)
        self._vocabulary, self._limit = vocabulary, limit
        self._prompt_length: int | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if self._prompt_length is None:
            self._prompt_length = input_ids.shape[1]
        # The schema outranks rules such as no_repeat_ngram_size, which could leave no token.
        scores = scores.clamp(min=-1e9)
        kept = torch.full_like(scores, -torch.inf)
        for row, tokens in enumerate(input_ids[:, self._prompt_length :].tolist()):
            allowed, instead_of_ending = self._next(tokens)
            allowed = allowed[allowed < scores.shape[1]].to(scores.device)
            kept[row, allowed] = scores[row, allowed]
            if instead_of_ending is not None:
                # A model that wants to stop inside a string closes it, rather than rambling on.
                wishes = [instead_of_ending, *self._vocabulary.ends]
                kept[row, instead_of_ending] = scores[row, wishes].max()
        return kept

    def _next(self, tokens: Sequence[int]) -> tuple[torch.Tensor, int | None]:
        """The tokens that may follow, and the one that closes the string if one is open."""
        words = self._vocabulary
        rest = "".join(words.texts.get(token, "") for token in tokens)
        for index, piece in enumerate(self._pieces):
            if piece is None and '"' in rest:
                rest = rest[rest.index('"') :]
            elif piece is None:
                later = [spellings for spellings in self._pieces[index + 1 :] if spellings]
                ending = later[0][0]
                # One spare token a piece, since the model may split it less tightly than we do.
                needed = sum(max(map(words.count, spellings)) + 1 for spellings in later)
                if len(tokens) + needed + 1 >= self._limit:
                    return torch.tensor([words.first(ending)]), None
                closing = torch.tensor(words.closing(ending), dtype=torch.long)
                return torch.cat([words.inside_string, closing]), words.first(ending)
            elif spelled := next(filter(rest.startswith, piece), None):
                rest = rest[len(spelled) :]
            elif begun := [text[len(rest) :] for text in piece if text.startswith(rest)]:
                return torch.tensor([words.first(text) for text in begun]), None
            else:
                break  # a beam that had no allowed token left to take
        return torch.tensor(words.ends, dtype=torch.long), None


def _pieces(schema: Mapping[str, Any]) -> list[_Piece]:
    """Pieces end where tokens usually do, and no spelling starts another of the same piece."""
    pieces: list[_Piece] = []
    fields = schema["properties"]
    for index, (name, field) in enumerate(fields.items()):
        before = f"{' ' if index else '{'}{json.dumps(name)}: "
        after = "}" if index == len(fields) - 1 else ","
        if "enum" in field:
            pieces.append(tuple(before + json.dumps(value) + after for value in field["enum"]))
        elif field.get("type") == "string":
            pieces += [(f'{before}"',), None, (f'"{after}',)]
        else:
            raise ValueError(f"the schema's field {name!r} is neither a choice nor a string")
    return pieces
