"""Emotions as current models word them: with a lead-up, a reason and a closing pleasantry."""

import pytest

from sightcheck.reading.emotions import Change, read_people

GIRL = {"A": "the girl in red"}
PAIR = {"A": "the man on the left", "B": "the woman on the right"}
CLOSINGS = [
    "Let me know if you need more!",
    "If you have other questions, just ask.",
    "Do tell me if you would like a longer account.",
    "Feel free to ask if anything is unclear.",
    "I'm happy to go into more detail.",
    "I hope this helps! I'd be glad to check whether anything else changes.",
    "Would you like a timeline, or maybe a table?",
    "If you want, I can list every change in tone.",
    "Please let me know whether that is enough.",
]
NEXT = {
    "anger": [
        "She currently appears happy, but since her toy broke, she will most likely show anger.",
        "She is neutral now. Given the insult, her next emotion is most likely **anger**.",
        "Right now she looks happy, but because he lied, she is likely to become angry.",
        "Although she seems neutral at the moment, she will probably feel anger next.",
        "She is calm at present, but given that he shouted, anger is the most likely next emotion.",
        "Her current emotion is surprise. As the news sinks in, I expect her to show anger.",
        "**Current emotion:** happiness\n**Predicted next emotion:** anger",
        "She appears sad, but given what he said, she would most likely respond with anger.",
        "She looks happy for now, yet since he broke it, anger will most likely follow.",
        "She will be angry, because he was happy to break it.",
        "She currently looks happy, but since her sad brother hit her, she'll likely be angry.",
    ],
    None: [
        "She currently looks neutral.",
        "She currently looks neutral, but since she has won, she will most likely show",
        "She currently looks neutral, but she will most likely show anger or sadness.",
        "She will be angry because he will be sad, or she may be afraid. I cannot tell.",
        "Let me think. She looks sad at the start, and when the door opens she",
    ],
}
STATES = {
    ("disgust", "neutral"): [
        "Before - disgust, after - neutral.",
        "Before – disgust; After – neutral",
        "Before — **disgust**\nAfter — **neutral**",
        "After - neutral, before - disgust.",
        "Before the change - disgust. After the change - neutral.",
        "Before -> disgust, after -> neutral",
        "Before disgust, after neutral.",
        "Emotion before the change: disgust\nEmotion after the change: neutral",
        "Start - disgust, end - neutral",
    ],
    None: ["Before - disgust, after -", "Before - disgust.", "Before - disgust, after - wistful."],
}


@pytest.mark.parametrize("expected", NEXT)
def test_a_prediction_follows_the_present_emotion(expected):
    read = {text: read_people("NEP", text, GIRL).get("A") for text in NEXT[expected]}
    assert {text: label for text, label in read.items() if label != expected} == {}


@pytest.mark.parametrize("expected", STATES)
def test_before_and_after_as_headings(expected):
    read = {text: read_people("ESI", text, GIRL).get("A") for text in STATES[expected]}
    assert {text: labels for text, labels in read.items() if labels != expected} == {}


@pytest.mark.parametrize("closing", CLOSINGS)
def test_a_closing_pleasantry_changes_nothing(closing):
    text = f"The man changes at 2 seconds. The woman does not change. {closing}"
    assert read_people("ECD", text, PAIR) == {"A": Change(True, (2.0,)), "B": Change(False)}
    assert read_people("ESI", f"She stays sad.\n\n{closing}", GIRL) == {"A": ("sadness",)}
    assert read_people("NEP", f"She will be sad. {closing}", GIRL) == {"A": "sadness"}


def test_a_condition_in_the_answer_is_no_pleasantry():
    assert read_people("ECD", "She changes if you count a blink.", GIRL) == {}


def test_a_reply_known_to_be_cut_off_gives_no_lone_state():
    assert read_people("ESI", "She is sad", GIRL) == {"A": ("sadness",)}
    assert read_people("ESI", "She is sad", GIRL, cut_off=True) == {}
    both = read_people("ESI", "She goes from sad to angry, as her", GIRL, cut_off=True)
    assert both == {"A": ("sadness", "anger")}
