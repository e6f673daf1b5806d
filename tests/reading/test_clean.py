import pytest

from sightcheck.reading.clean import visible


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>no</think>Yes", "Yes"),
        ("<THINKING>\nno\n</THINKING>\n\nYes", "Yes"),
        ("◁think▷no◁/think▷Yes", "Yes"),
        ("<think>a</think>One<think>b</think>two", "One two"),
        ("Yes<think>or perhaps", "Yes"),
        ("opened in the prompt</think>Yes", "Yes"),
        ("<think>a</think>more thought</think>Yes", "Yes"),
        ("<think>a</think>Yes</think>", "Yes"),
        ("Yes<|im_end|></s>", "Yes"),
        ('```json\n{"person_1": "sad"}\n```', '{"person_1": "sad"}'),
        ("```Yes```", "Yes"),
        ("## Title\n- **a** *b*\n  * __c__ _d_\n> `e`", "Title\na b\nc d\ne"),
        ("one\n---\ntwo", "one\n\ntwo"),
        ("[a dog](dog.png) ~~a cat~~", "a dog"),
        ("1. Sink\n2. Oven", "1. Sink\n2. Oven"),
        (
            "2 * 3 is 2*3, -5 < 4, and #1 is snake_case",
            "2 * 3 is 2*3, -5 < 4, and #1 is snake_case",
        ),
    ],
)
def test_visible(text, expected):
    assert visible(text) == expected
