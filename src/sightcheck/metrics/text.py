"""Word overlap between an answer and its reference: ROUGE-L and BLEU-4."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from sightcheck.core.errors import require
from sightcheck.core.metric import Sums, Values, ratio

_ORDERS = (1, 2, 3, 4)
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED = f"{_HAN}\u3040-\u30ff\u0e00-\u0e7f"  # with kana and Thai
_LATIN_AND_SYMBOLS = "\0-\u036f\u1e00-\u1eff\u2000-\u2bff\ufb00-\ufb06"
# rouge-score keeps only the first kind of token, so all text in other scripts scores 0 there.
_ROUGE_TOKEN = re.compile(rf"[a-z0-9]+|[{_UNSPACED}]|[^\W{_LATIN_AND_SYMBOLS}{_UNSPACED}]+")
_CHINESE = re.compile(f"[{_HAN}]")
_LONGEST_WORD = 64  # the stemmer recurses along a word


def words(text: str) -> list[str]:
    """In scripts without spaces, each character is one."""
    return _ROUGE_TOKEN.findall(text.lower())


def rouge_l(candidate: str, reference: str) -> float:
    """The F measure of the longest common subsequence of stemmed words."""
    ours, theirs = ([*map(_stem, words(text))] for text in (candidate, reference))
    return 2 * _common_length(ours, theirs) / (len(ours) + len(theirs)) if theirs else 0.0


def bleu_counts(candidate: str, reference: str) -> dict[str, int]:
    """One pair's share of the sums that `corpus_bleu` needs, by sacrebleu's tokens."""
    scorer = _sacrebleu("zh" if _CHINESE.search(reference) else "13a")
    found = scorer.sentence_score(candidate, [reference])
    return {
        "bleu_reference_length": found.ref_len,
        **{f"bleu_matched_{n}": count for n, count in zip(_ORDERS, found.counts, strict=True)},
        **{f"bleu_total_{n}": count for n, count in zip(_ORDERS, found.totals, strict=True)},
    }


def corpus_bleu(sums: Sums) -> Values:
    """sacrebleu's corpus score, with its default smoothing, from 0 to 1."""
    matched = np.stack([sums[f"bleu_matched_{n}"] for n in _ORDERS])
    totals = np.stack([sums[f"bleu_total_{n}"] for n in _ORDERS])
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched == 0, axis=0))
    precision = np.prod(ratio(smoothed, totals), axis=0) ** (1 / len(_ORDERS))
    reference_length = sums["bleu_reference_length"]
    brevity = np.exp(np.minimum(0, 1 - ratio(reference_length, totals[0])))
    score = np.where((matched[0] > 0) & (totals[-1] > 0), brevity * precision, 0.0)
    return np.where(reference_length > 0, score, np.nan)


def sentence_bleu(candidate: str, reference: str) -> float:
    """Unsmoothed BLEU-4 of one pair, on whitespace tokens."""
    ours, theirs = candidate.split(), reference.split()
    matched = [(_grams(ours, n) & _grams(theirs, n)).total() for n in _ORDERS]
    if not all(matched):
        return 0.0
    precisions = (count / (len(ours) - n + 1) for n, count in zip(_ORDERS, matched, strict=True))
    brevity = math.exp(min(0, 1 - len(theirs) / len(ours)))
    return brevity * math.pow(math.prod(precisions), 1 / len(_ORDERS))


def _grams(words: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def _common_length(ours: Sequence[str], theirs: Sequence[str]) -> int:
    """The usual table, with each row held in the bits of one integer (Hyyrö 2004)."""
    places: dict[str, int] = {}
    for place, word in enumerate(theirs):
        places[word] = places.get(word, 0) | 1 << place
    row = full = (1 << len(theirs)) - 1
    for word in ours:
        matches = row & places.get(word, 0)
        row = ((row + matches) | (row - matches)) & full
    return len(theirs) - row.bit_count()


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    stemmer = _porter()
    return str(stemmer.stem(word)) if 3 < len(word) <= _LONGEST_WORD else word


@cache
def _porter() -> Any:
    return require("nltk", "text").PorterStemmer()


@cache
def _sacrebleu(tokenizer: str) -> Any:
    return require("sacrebleu", "text").BLEU(tokenize=tokenizer, effective_order=True)
