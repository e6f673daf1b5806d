import pytest

from sightcheck.core.thought import without_thought
from sightcheck.reading.clean import visible

# What opens a thought, what ends it, and what follows the answer
MARKUPS = [
    ("<think>", "</think>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("[THINK]", "[/THINK]", "</s>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("thought\n", "", ""),
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|return|>",
    ),
    ("analysis", "assistantfinal", ""),
    ("<SUMMARY>", "</SUMMARY><CAPTION>A kite.</CAPTION><CONCLUSION>", "</CONCLUSION>"),
    ("<think>", "</think>\n<answer>", "</answer>"),
]
THOUGHT = "Yes, it might be a kite. It is a gull."


@pytest.mark.parametrize(("opens", "ends", "after"), MARKUPS)
def test_only_the_answer_is_left(opens, ends, after):
    assert visible(f"{opens}{THOUGHT}{ends}No, a bird.{after}") == "No, a bird."


@pytest.mark.parametrize("opens", sorted({markup[0] for markup in MARKUPS}))
def test_unfinished_thought_leaves_nothing(opens):
    assert without_thought(opens + THOUGHT) == ""


@pytest.mark.parametrize(
    "text",
    [
        "A kite, I think.</think>No",
        "A kite, I think.[/THINK]No",
        "A kite, I think.<channel|>No",
        "A kite, I think. <answer> No </answer>",
        "<|channel|>final<|message|>No",
        "thought\nNo",
        "<s> No</s>",
    ],
)
def test_a_markup_may_lack_a_part(text):
    assert visible(text) == "No"


@pytest.mark.parametrize(
    "text",
    [
        "analysis of the chart shows a rise.",
        "Thought\nis hard to draw.",
        "The sign says [think] big.",
        "<table><caption>Sales</caption></table>",
        "<summary>A dog.</summary>",
    ],
)
def test_other_text_is_left_as_it_is(text):
    assert without_thought(text) == text
