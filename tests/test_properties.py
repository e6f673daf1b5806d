"""What must hold for any input. The examples are seeded, so a failure comes back."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from sightcheck import SightcheckError, score

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=30)

WORDS = [
    "Yes",
    "no",
    "A",
    "B.",
    "a dog",
    "two cats",
    "a bus.",
    "\n",
    "\t",
    "=",
    "<think>",
    "\x0b",
    "\u2028",
]
said = st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=4).map(" ".join)


def rows_of(benchmark, responses):
    def row(n):
        label = ("yes", "no")[n % 2]
        return {
            "pope": {
                "id": n,
                "image": f"{n // 3}.jpg",
                "label": label,
                "split": ("random", "popular")[n % 4 // 2],
            },
            "chair": {"image": n, "objects": ["dog", "bus"][: n % 3]},
            "mme": {
                "image": f"{n // 2}.jpg",
                "category": ("OCR", "count")[n // 2 % 2],
                "question": f"Q{n}?",
                "label": label,
            },
            "mmbench": {
                "index": n // 2 + n % 2 * 10**6,
                "question": "Q?",
                "A": "dog",
                "B": "cat",
                "answer": "AB"[n % 2],
                "category": "ab"[n // 2 % 2],
            },
        }[benchmark]

    return [row(n) | {"response": text} for n, text in enumerate(responses)]


@seeded
@given(
    st.sampled_from(["pope", "chair", "mme", "mmbench"]),
    st.lists(said, min_size=1, max_size=14),
    st.randoms(),
)
def test_scores_stay_in_range_and_ignore_row_order(benchmark, responses, chance):
    rows = rows_of(benchmark, responses)
    result = score(benchmark, rows)
    shuffled = score(benchmark, chance.sample(rows, len(rows)))
    assert (shuffled.metrics, shuffled.slices, shuffled.signature) == (
        result.metrics,
        result.slices,
        result.signature,
    )
    for metrics in (
        result.metrics,
        *(m for values in result.slices.values() for m in values.values()),
    ):
        for name, found in metrics.items():
            scale = result.scales[name]
            ordered = [
                x
                for x in (scale.low, found.low, found.value, found.high, scale.high)
                if x is not None
            ]
            assert ordered == sorted(ordered)


@seeded
@given(
    st.sampled_from([("mme", "official"), ("mmbench", "submission.xlsx")]),
    st.lists(said, min_size=1, max_size=8),
)
def test_an_export_scores_the_same_when_read_back(export, responses):
    benchmark, name = export
    with TemporaryDirectory() as out:
        result = score(benchmark, rows_of(benchmark, responses), out=out)
        again = score(benchmark, Path(out, benchmark, name))
    assert (again.metrics, again.counts) == (result.metrics, result.counts)


FIELDS = [
    "id",
    "index",
    "image",
    "image_id",
    "label",
    "answer",
    "response",
    "text",
    "question",
    "category",
    "objects",
    "A",
    "B",
    "doc",
    "filtered_resps",
    "finish",
    "key",
]
anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | st.floats()
    | st.sampled_from(["yes", "A", "OCR", "1.jpg", "[", "ok", "²", ""]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(seeded, max_examples=400)
@given(
    st.sampled_from(["pope", "chair", "mme", "mmbench"]),
    st.dictionaries(st.sampled_from(FIELDS), anything, max_size=3),
)
def test_a_damaged_row_is_scored_or_refused_and_never_a_crash(benchmark, damage):
    rows = rows_of(benchmark, ["Yes", "No"])
    try:
        assert score(benchmark, [rows[0] | damage, rows[1]]).counts["items"] >= 1
    except SightcheckError as error:
        assert str(error).endswith((".", "?"))


@settings(seeded, max_examples=200)
@given(st.binary(max_size=40) | st.text('[]{}",;\t\n:id text 1\x00', max_size=60).map(str.encode))
def test_any_bytes_are_refused_with_the_file_named(content):
    with TemporaryDirectory() as folder:
        path = Path(folder, "answers")
        path.write_bytes(content)
        try:
            score("mmbench", path)
        except SightcheckError as error:
            assert str(path) in str(error) or "Data is missing" in str(error)
        else:
            raise AssertionError("noise was scored")
