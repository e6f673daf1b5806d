import contextlib
import random
import signal

import pytest

from sightcheck.reading.emotions import LABELS, Change, read_people

ONE = {"A": "the man in the dark grey sweater"}
TWO = {"A": "the man on the left", "B": "the man on the right"}
DRESSED = {"p1": "the woman in a black and white dress", "p2": "the man wearing a red hat"}
TASKS = ("ECD", "ESI", "ETR", "NEP")


def table(cases):
    return [(text, expected) for expected, texts in cases.items() for text in texts]


CHANGES = {
    Change(True): [
        "1", "Yes.", "**True**", "A: 1", '{"A": true}', '{"changed": "yes", "times": []}', "是",
        "His emotion changes.", "He goes from neutral to angry.", "Answer: 1", "changed: 1",
        "Yes, between 1 and 2 seconds.", "Yes, at 1-2 s.", "Yes, it changes in this 4 second clip.",
        "Yes, but I cannot tell exactly when.", "No. Wait, actually yes.", "It is not stable.",
        "Does his emotion change? Yes.", "Yes. He is calm, and then he stays angry to the end.",
    ],
    Change(False): [
        "0", "No", "No change.", "unchanged", "His emotion doesn't change.", '{"A": 0}', "没有变化",
        "He remains neutral throughout.", "{'A': {'changed': False, 'times': None}}",
        "0 (no change)",
        "There is no noticeable emotional shift.",
        "No, his voice changes but his mood stays the same.",
        '{"A": {"changed": 0, "times": [1.0]}}', "<think>Yes?</think>The answer is 0.",
        "The man in the dark grey sweater does not change his emotion.", "A: 0\nB: 1",
    ],
    Change(True, (1.5,)): [
        "Yes, his emotion changes at 1.5 seconds.", "1, 1.5", "1 (at 1.5s)", "Yes (1.5 s)",
        "[1, [1.5]]",
        "Yes, around 00:01.5.", "Yes, at 1500 ms", '{"times": ["1.5s"], "changed": 1}',
        '{"A": {"change": true, "change_time": 1.5, "reason": "no smile after 3 s"}}',
        "He stays neutral until 1.5 s, then becomes angry.", "It shifts at the 1.5-second mark.",
        '{"A": {"changed": 1, "times": [1.5]', "Changed: yes\nTime: 1.5",
        "Yes, he stops smiling at 1.5 s and remains neutral.", "是的，在1.5秒发生变化。",
    ],
    Change(True, (1, 62.5)): ["Yes, at 1 and 62.5 seconds.", "Yes: at 0:01, and again at 1:02.5"],
    None: [
        "", "Maybe.", "0 or 1", "2", "0.7", "1.8", "It may change.", "I cannot tell if it changes.",
        "Yes, there is no change.", "There is a man in a sweater.", "Yes\nNo", '{"B": 1}', "B: 1",
        '{"A": 1, "A": 0}', '{"A": {"changed": null}}', "<think>Yes, it changes", "Anger", "10",
        '{"A": {"changed": FLAG, "times": [SECONDS]}}', "changed: unknown",
        '{"A": {"changed": "FLAG", "times": [SECONDS]}}', "Yes, he stays neutral.",
    ],
}  # fmt: skip

STATES = {
    ("neutral", "anger"): [
        "(Neutral, Anger)", "neutral -> angry", "Neutral → Anger", "neutral to anger",
        "从中性变为愤怒",
        '["neutral", "anger"]', '{"A": ["neutral", "anger"]}', "Before: neutral\nAfter: anger",
        '{"after": "anger", "before": "neutral"}', "{'from': 'neutral', 'to': 'angry'}",
        "He starts out neutral. Then he becomes angry.", "He turns angry after being neutral.",
        "He shifts to anger from a neutral state.", "Neutral at first, angry at the end.",
        "From neutral to anger, because he is afraid of losing.", "neutral, then anger",
        "Neutral -> Anger. He looks calm and later seems frustrated.", "A: (neutral, anger)",
        "He moves from neutral to anger: at first he is neutral, and then angry.",
        "Neutral - Anger",
        "He looks neutral before becoming angry.", "Initial emotion: Neutral; Final emotion: Anger",
        '{"emotions": ["neutral", "anger"], "reason": "he is sad"}', "neutral (0-1.8s) -> anger",
        "He could be sad or happy. Final answer: (neutral, anger)", "after: anger, before: neutral",
        "He was neutral and is now angry.", "He is neutral until 1.8s, after which he is angry.",
    ],
    ("happiness", "fear"): ["happy -> afraid", "joy => scared", "He is joyful but then fearful."],
    ("neutral",): [
        "**Neutral**", "(neutral, neutral)", '{"A": ["neutral"]}', "He stays neutral throughout.",
        "Neutral, unchanged", "He is neutral, not angry.", "No change: neutral", "Neutral (stable)",
        "He starts neutral and ends neutral.", "Neutral. He looks calm.",
        "He appears to be neutral.",
        '{"before": "neutral", "after": "neutral"}', "Neutral, with no anger or fear.",
        '{"changed": false, "emotion": "neutral"}',
    ],
    None: [
        "valence -0.6, arousal 0.4", "calm -> anger", "(wistful, anger)", "from neutral to wistful",
        "neutral -> anger -> fear", "neutral to anger and back to neutral", "He becomes angry.",
        "neutral -> anger or disgust", "happy and sad", "happy/sad", "slightly sad -> very sad",
        "anger (0.8)", "70% happy", '{"anger": 0.7, "fear": 0.3}', "He is happy. He is sad.",
        '{"emotion": "anger", "intensity": 3}', ", ".join(LABELS), "not happy", "contempt",
        '{"A": ["wistful", "anger"]}', '{"before": "neutral"}', "He is calm. Then he is angry.",
        "Neutral -> anger. Or maybe disgust.", '{"A": ["BEFORE", "AFTER"]}',
    ],
}  # fmt: skip

NEXT = {
    "anger": [
        "Anger.", "angry", "{'emotion': 'anger'}", '{"A": {"current": "fear", "next": "anger"}}',
        "<think>Or sad.</think>Anger", "He will most likely become angry.",
        "<answer>anger</answer>",
        "He is happy now, but he will be angry.", "Anger, not fear.", "neutral -> anger", "愤怒",
        "Anger, because he was sad before.", "Anger. He was happy, and is now frustrated.",
        "Sadness. Actually, anger.", "He is currently angry and will stay so.", r"\boxed{anger}",
        "Next emotion: Anger", '[{"person": "A", "emotion": "anger"}]',
        '{"answer": {"A": "anger"}}',
        "The man in the dark grey sweater: anger", '{"A": ["anger"]}', '{"prediction": "anger"}',
    ],
    None: [
        "Either neutral or sadness.", "anger/disgust", "Anger, possibly fear", "anger and fear",
        "He will be angry or sad.", "He will be angry and sad.", "frustration", "very angry",
        "furious",
        "I cannot tell whether he will be happy.", "He is currently happy.", '["anger", "fear"]',
        "Anger\nFear", "He will not be angry.", "high arousal, negative valence", "unhappy",
        "Happy?",
        "He will be angry, but might be sad.", "He is angry and will become anxious.", "dangerous",
        "He will probably be angry, although sadness is also possible.",
    ],
}  # fmt: skip


@pytest.mark.parametrize(
    ("task", "text", "expected"),
    [
        (task, *case)
        for task, cases in (("ECD", CHANGES), ("ESI", STATES), ("NEP", NEXT))
        for case in table(cases)
    ],
)
def test_one_person(task, text, expected):
    assert read_people(task, text, ONE).get("A") == expected


PAIRS = {
    ("happiness", "anger"): [
        "A: Happiness\nB: Anger", "B: anger, A: happiness", "b: anger; a: happiness",
        "1. Person A - happy\n2. Person B - angry", "**B**\nAnger\n\n**A**\nHappiness",
        "The man on the right: Anger. The man on the left: Happiness.", "Right: anger\nLeft: joy",
        "The right man will be angry while the one on the left will be happy.",
        "A will be happy and B will be angry.", "Happiness for A and anger for B.",
        "A (the man on the left): happiness\nB (the man on the right): anger",
        "The man on the left (A) is happy. The man on the right (B) is angry.",
        "The man on the right will be angry at the man on the left, who is quiet. A is happy.",
        "The man on the left is happy; the other man is angry.", "A=happiness B=anger",
        '{"the man on the right": "anger", "person_A": "happiness"}', "{A: happiness, B: anger}",
        '{"people": [{"id": "B", "emotion": "anger"}, {"id": "A", "emotion": "joy"}]}',
        '{"A": "happiness"}\n{"B": "anger"}', '{"A": "happiness", "B": "anger', "A：高兴，B：生气",
        "| Person | Emotion |\n|---|---|\n| B | anger |\n| A | happiness |",
        "A man on the right is angry. A man on the left is happy.", "Anger (B), Happiness (A)",
        "[B] anger [A] happiness",
    ],
    ("fear", "fear"): ["Both will be afraid.", "A and B: fear", "Both A and B are afraid."],
    ("happiness", None): [
        '{"A": "happiness"}', "A: happy\nB: sad or angry", "A: happy\nC: sad",
        "The man on the left is happy. The woman is sad.",
        "The man on the left is happy. The man in the middle is sad.",
    ],
    (None, None): [
        "happiness, anger", '["happiness", "anger"]', "Anger", "1. happy\n2. angry",
        "The first is happy and the second is angry.", "A and B are happy and angry, respectively.",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("text", "expected"), table(PAIRS))
def test_people_are_matched_by_id_or_attribute(text, expected):
    found = read_people("NEP", text, TWO)
    assert (found.get("A"), found.get("B")) == expected


@pytest.mark.parametrize(
    ("task", "text", "first", "second"),
    [
        ("ECD", "A: 1\nB: 0", Change(True), Change(False)),
        ("ECD", "A: 1, B: 0", Change(True), Change(False)),
        ("ECD", "At 2 s, A changes, but B does not.", Change(True, (2,)), Change(False)),
        ("ECD", "Neither man changes.", Change(False), Change(False)),
        ("ECD", "Neither A nor B changes.", Change(False), Change(False)),
        ("ECD", "Yes for the man on the left, no for B.", Change(True), Change(False)),
        ("ECD", "No.", None, None),
        ("ESI", "B: Anger. A: from Neutral to joy.", ("neutral", "happiness"), ("anger",)),
        ("ESI", "A: (fear, anger), B: sad", ("fear", "anger"), ("sadness",)),
        ("ESI", "A is sad, then angry with B. B stays sad.", ("sadness", "anger"), ("sadness",)),
        ("ETR", "A: He frowns, and B laughs.\nB: He won.", "He frowns, and B laughs.", "He won."),
        ("ETR", "B smiles. He won. A frowns.", "A frowns.", "B smiles. He won."),
        ("ETR", '{"B": {"emotion": "fear", "reason": "A yells."}, "A": ""}', None, "A yells."),
        ("ETR", "They argue.", "They argue.", "They argue."),
        ("ETR", "Someone shouts.", None, None),
    ],
)
def test_two_people(task, text, first, second):
    found = read_people(task, text, TWO)
    assert (found.get("A"), found.get("B")) == (first, second)


@pytest.mark.parametrize(
    "text",
    [
        "The man is sad and the woman in a black and white dress is happy.",
        "The guy with the red hat: sad. The lady: happy.",
        "P2: sad, P1: happy",
    ],
)
def test_other_ids_and_attributes(text):
    assert read_people("NEP", text, DRESSED) == {"p1": "happiness", "p2": "sadness"}


COUPLE = {"A": "the man on the left", "B": "the woman on the right"}
THREE = {"A": "the man in blue", "B": "the man in red", "C": "the girl with glasses"}
YES, NO = Change(True), Change(False)
FELL = ("happiness", "sadness")
TABLE = "| Person | {} | {} |\n|---|:-:|---|\n| A | {} | {} |\n| B | {} | {} |"

PROSE = [
    ("ECD", ONE, [NO], [
        "His posture changes, but his emotion does not.", "He shifts his weight but stays sad.",
        "The lighting changes at 2 s, but he remains neutral throughout.",
    ]),
    ("ECD", ONE, [YES], [
        "His posture stays the same, but his emotion doesn't.", "The news changes his mood.",
        "His posture does not change, but his emotion does.",
    ]),
    ("ECD", ONE, [Change(True, (2,))], [
        "The camera shifts at 1 s, and his mood changes at 2 s.", "Yes, his tone shifts at 2 s.",
    ]),
    ("ECD", ONE, [None], ["The lighting changes at 2 s.", "A change in light, but not in mood."]),
    ("ECD", COUPLE, [YES, None], ["Only A speaks. A changes.", "Unlike B, A sits. A changes."]),
    ("ECD", COUPLE, [YES, YES], ["Not only A changes, B changes as well."]),
    ("ECD", COUPLE, [Change(True, (1.8,)), NO], [
        TABLE.format("Changed", "Time", "Yes", 1.8, "No", "-"),
        TABLE.format("Stable", "Time", "No", 1.8, "Yes", "N/A"),
        "Only the man's emotion changes (at 1.8s).",
    ]),
    ("ECD", COUPLE, [Change(True, (1,)), Change(True, (2.5,))], [
        "Both change: the man at 1.0 s and the woman at 2.5 s.",
        "Unlike the man, who changes at 1 s, the woman changes at 2.5 s.",
    ]),
    ("ECD", COUPLE, [NO, YES], [
        "Only the woman's emotion changes", "The man stays the same, but the woman does not.",
        "Unlike the man, the woman changes.", "The man does not change, unlike the woman.",
    ]),
    ("ECD", COUPLE, [YES, NO], ["The man's emotion changes, unlike the woman's."]),
    ("ECD", COUPLE, [NO, NO], [
        "The man stays the same, and so does the woman.", "A does not change. Neither does B.",
    ]),
    ("ECD", THREE, [YES, YES, NO], [
        "Everyone except the girl with glasses changes emotion.", "Everyone but C changes.",
        "Everyone changes, except for the girl.", "The two men change, but the girl does not.",
        "C does not change. Everyone else changes.", "Only A and B change.",
        "All but the girl change.", "Everyone changes, but not the girl.",
        "Everyone besides the girl changes.", "Everyone changes but the girl.",
        "Everyone changes except the girl, who stays neutral.",
    ]),
    ("ECD", THREE, [NO, NO, YES], ["Nobody except the girl changes."]),
    ("ECD", THREE, [NO, NO, None], ["Neither A nor B changes."]),
    ("ECD", THREE, [YES, YES, None], ["Both A and B change.", "Both men change."]),
    ("ECD", THREE, [None] * 3, ["Everyone except the tallest changes.", "Both change."]),
    ("ESI", ONE, [FELL], [
        "He is no longer happy; he is sad.", "He is not happy anymore. He is sad.",
        "He looks sad now, but he was happy earlier.", "He was happy, but is sad now.",
        "He is happy now, but will be sad.", "His happiness fades into sadness.",
    ]),
    ("ESI", ONE, [None], ["His happiness fades.", "He does not stay happy."]),
    ("ESI", ONE, [("anger",)], ["He is before a neutral background. He looks angry throughout."]),
    ("ESI", COUPLE, [FELL, ("neutral", "anger")], [
        "Before: A is happy, B is neutral. After: A is sad, B is angry.",
        "Before:\n- A: happy\n- B: neutral\nAfter:\n- A: sad\n- B: angry",
        TABLE.format("After", "Before", "sad", "happy", "angry", "neutral"),
        "He goes from happy to sad. She goes from neutral to angry.",
    ]),
    ("ESI", TWO, [None, None], ["He goes from happy to afraid. He stays neutral."]),
    ("NEP", ONE, [None], [
        "His happiness is unlikely to last.", "He will probably stop being happy.",
        "His happiness won't continue.", "He will no longer be happy.", "Anger is unlikely.",
        "He is unlikely to be angry.", "I don't think he will be angry.", "His fear will fade.",
        "He is happy, but he will not stay happy.", "Anger is no more likely than fear.",
    ]),
    ("NEP", ONE, ["anger"], [
        "Anger is more likely than fear.", "Fear is less likely than anger.",
        "He will not stop being angry.", "The sad news will make him angry.",
    ]),
    ("NEP", COUPLE, ["sadness"] * 2, ["A will be sad. B too.", "A will be sad, as will B."]),
    ("NEP", THREE, ["neutral", "neutral", "fear"], ["C will be afraid and the others neutral."]),
    ("NEP", THREE, ["fear", "fear", None], ["Everyone except the girl will be afraid."]),
    ("ETR", COUPLE, ["He hears bad news.", "She sees him cry and"], [
        '{"A": "He hears bad news.", "B": "She sees him cry and',
        "{'A': 'He hears bad news.', 'B': 'She sees him cry and",
        '{"A": {"reason": "He hears bad news."}, "B": {"reason": "She sees him cry and',
        '{"A": "He hears bad news." "B": "She sees him cry and"}',
    ]),
    ("ETR", COUPLE, ["He wins.", None], ['{"A": "He wins.", "B', '{"A": "He wins.", "B": ']),
    ("ETR", COUPLE, [None, "B cries. He left."], ["B cries. He left."]),
]  # fmt: skip


@pytest.mark.parametrize(
    ("task", "people", "expected", "text"),
    [(*case, text) for *case, said in PROSE for text in said],
)
def test_contrasts_endings_tables_and_cut_off_replies(task, people, expected, text):
    found = read_people(task, text, people)
    assert [found.get(who) for who in people] == expected


def test_numbers_as_ids_are_not_answers():
    people = {"0": "the boy", "1": "the girl"}
    assert read_people("ECD", "0: 1\n1: 0", people) == {"0": Change(True), "1": Change(False)}


@pytest.mark.parametrize(
    "text", ["A: He wins.", '{"A": "He wins."}', "<think>Hm.</think>He **wins**."]
)
def test_a_rationale_is_the_text_alone(text):
    assert read_people("ETR", text, ONE) == {"A": "He wins."}


def test_exact_takes_only_the_seven_names():
    assert read_people("ESI", "Fear -> Anger", ONE, exact=True) == {"A": ("fear", "anger")}
    assert read_people("ESI", "afraid -> anger", ONE, exact=True) == {}


def test_no_text_makes_the_reader_raise_or_invent_a_label():
    chance = random.Random(0)
    known = [text for cases in (CHANGES, STATES, NEXT, PAIRS) for text, _ in table(cases)]
    known += [text for *_, said in PROSE for text in said]
    odd = [*"{}[]\"':,\\\n\0\ud800\ufffcİ²٣", "1e999", "NaN", "9" * 5000, "{1: {2}}", "{(1,): 1j}"]
    for _ in range(1500):
        pieces = [chance.choice(chance.choice([known, odd])) for _ in range(chance.randint(1, 5))]
        text = "".join(piece[chance.choice([0, 0, 2]) :] for piece in pieces)
        people = chance.choice([ONE, TWO, THREE, DRESSED, {"(": "[", "": ""}])
        found = {task: read_people(task, text, people) for task in TASKS}
        assert all(answers.keys() <= people.keys() for answers in found.values())
        assert {*found["NEP"].values()}.union(*found["ESI"].values()) <= set(LABELS)
        assert all(0 <= t < 1e7 for change in found["ECD"].values() for t in change.times)


@contextlib.contextmanager
def processor_seconds(limit):
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, limit)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@pytest.mark.parametrize(
    "piece",
    [
        "{", '"\\', "a", "1, ", "sad ", "sad. ", "A: ", "A and ", "the man ", "[{}]", "no ", "[,",
        "B too. ", "except B, ", "After: A ", "|-", "Only A. ",
    ],
)  # fmt: skip
def test_a_model_stuck_in_a_loop_does_not_hang_the_reader(piece):
    with processor_seconds(20):  # linear time needs a fraction of one
        for task, people in (("ECD", ONE), ("NEP", TWO)):
            found = read_people(task, piece * (60_000 // len(piece)), people)
            assert found.keys() <= people.keys()
