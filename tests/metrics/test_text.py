import json
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
import sacrebleu

from sightcheck.core.errors import SightcheckError
from sightcheck.metrics.bertscore import BertScorer, EncoderUnavailable
from sightcheck.metrics.text import bleu_counts, corpus_bleu, rouge_l, sentence_bleu

ENCODER = "FacebookAI/roberta-base"


@pytest.fixture(scope="module")
def scorer():
    return BertScorer(ENCODER)


def bleu(pairs):
    total = Counter()
    for pair in pairs:
        total.update(bleu_counts(*pair))
    sums = defaultdict(lambda: np.zeros(1), {k: np.array([v], float) for k, v in total.items()})
    return corpus_bleu(sums)[0]


def test_the_published_tools_figures(shared, scorer):
    expected = json.loads((shared / "text/expected.json").read_text())
    pairs = [(row["candidate"], row["reference"]) for row in expected["pairs"]]
    assert bleu(pairs) == pytest.approx(expected["bleu4_corpus"], abs=1e-9)
    for pair, row, similarity in zip(pairs, expected["pairs"], scorer.score(pairs), strict=True):
        assert rouge_l(*pair) == pytest.approx(row["rouge_l"], abs=1e-9)
        assert sentence_bleu(*pair) == pytest.approx(row["bleu4_sentence"], abs=1e-9)
        assert similarity.f1 == pytest.approx(row["bertscore_f1"][ENCODER], abs=1e-4)


@pytest.mark.parametrize(
    ("candidate", "reference", "score"),
    [
        ("She smiled, laughing.", "she smiles and laughs", 6 / 7),
        ("a b c d", "d c a b", 0.5),
        ("他笑了", "他笑了", 1),
        ("他哭了", "他笑了。", 2 / 3),
        ("Он рад", "он зол", 0.5),
        ("", "He smiles.", 0),
        ("...", "!", 0),
        ("y" * 5000, "y" * 5000, 1),
    ],
    ids=range(8),
)
def test_rouge_l(candidate, reference, score):
    assert rouge_l(candidate, reference) == pytest.approx(score)


def test_summed_counts_give_sacrebleus_corpus_score():
    chance = random.Random(0)

    def text(least):
        return " ".join(
            chance.choices(["he", "she", "smiles", "now", "."], k=chance.randint(least, 9))
        )

    for _ in range(300):
        pairs = [(text(0), text(1)) for _ in range(chance.randint(1, 3))]
        ours, theirs = zip(*pairs, strict=True)
        assert bleu(pairs) == pytest.approx(sacrebleu.corpus_bleu(ours, [theirs]).score / 100)
        assert 0 <= sentence_bleu(*pairs[0]) <= 1
        assert 0 <= rouge_l(*pairs[0]) <= 1


def test_bleu_edges():
    assert bleu([("他突然笑了起来", "他突然笑了起来")]) == pytest.approx(1)
    assert np.isnan(bleu([]))
    assert sentence_bleu("a b c d", "a b c d e") == pytest.approx(np.exp(-0.25))
    assert sentence_bleu("a b c x d", "a b c d") == 0


def test_bertscore_of_empty_odd_and_long_text(scorer):
    same, close, empty, odd, long = scorer.score(
        [
            ("He smiles.", " He smiles.\n"),
            ("He grins.", "He smiles."),
            (" ", "He smiles."),
            ("\ud83d <s> </s> <pad>", "He smiles."),
            ("He smiles. " * 200, "He smiles."),
        ]
    )
    assert same.f1 == pytest.approx(1, abs=1e-6)
    assert same.f1 > close.f1 > odd.f1 > empty.f1 == 0
    assert [result.truncated for result in (same, empty, long)] == [0, 0, 1]
    assert scorer.score([("He grins.", "He smiles.")])[0].f1 == pytest.approx(close.f1, abs=1e-5)


def test_bertscore_names_what_is_wrong_with_its_encoder(tmp_path):
    with pytest.raises(SightcheckError, match="bertscore_layer=N"):
        BertScorer(ENCODER, 0).config()
    with pytest.raises(SightcheckError, match="has 12 layers"):
        BertScorer(ENCODER, 17).score([("a", "b")])
    with pytest.raises(EncoderUnavailable):
        BertScorer(str(tmp_path), 1).score([("a", "b")])
