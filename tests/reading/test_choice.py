import json

import pytest

from sightcheck.reading.choice import read_choice

OPTIONS = {
    "animals": {"A": "dog", "B": "cat", "C": "horse", "D": "None"},
    "samples": {"A": "Sample B", "B": "Sample A", "C": "Both A and B"},
    "numbers": {"A": "2", "B": "2.5", "C": "12", "D": "25"},
    "nested": {"A": "red", "B": "red and blue", "C": "A blue car.", "D": "None of the above"},
    "yes/no": {"A": "Yes", "B": "No", "C": "Can't tell"},
    "twins": {"A": "left", "B": "left", "C": "right"},
    "chinese": {"A": "狗", "B": "猫", "C": "熊猫"},
}
CASES = {
    ("animals", "A"): [
        *("A", "a", "A.", "a)", "[A]", "A dog", "A. dog", "A: dog", "\\boxed{A}", "Answer: A"),
        "The answer is A because it barks.",
        "The answer is a.",
        "A is correct.",
        "A is the answer, since B and C are wrong.",
        "I choose A as it has a collar.",
        "A\n\nA cat would be smaller.",
    ],
    ("animals", "B"): [
        *("B", "b", "B.", "(B)", "B)", "**B**", "`B`", '"B"', "Ｂ", "B</s>", "B. cat", "(b) cat"),
        *("B - cat", "B, cat", "B cat", "cat (B)", "Cat", "cat.", "A cat", "Cats", "Option B"),
        *("Answer:B", "answer: b", "Answer: (B)", "**Answer:** B", "Answer: A cat", "It's B."),
        *(
            "答案是B。",
            "答案：B",
            "选B",
            "我选择B选项",
            "B选项正确",
            "正确答案为（B）",
            "不是A，是B",
        ),
        "The answer is a cat",
        "The answer is definitely B, as one can plainly see here",
        "The correct answer is:\n\nB. cat",
        "The best option is B.",
        "The most likely answer is B.",
        "I think it is B.",
        "I'd go with B.",
        "B is the correct answer.",
        "B. It is not a dog or a horse.",
        "B. A dog would be larger.",
        "B, because a dog would be larger.",
        "B\nExplanation: A is wrong, and C is too big.",
        "B. cat\n\nOption A shows a different animal.",
        *("<B>", "Clearly B.", "I would go for B", "Assistant: B"),
        "The answer is B, A is wrong.",
        "B\nQuestion: And this one?\nAnswer: C",
        "Not A but B.",
        "B, not A.",
        "It is a cat, not a dog.",
        "It isn't a dog; it's a cat.",
        "The animal is a cat rather than a horse.",
        "The image shows a cat on a sofa.",
        "A small cat is sleeping.",
        "It could be A or C, but the whiskers settle it. Answer: B",
        "The answer is A. Wait, no, the answer is B.",
        "A. Actually, B.",
        "Answer: A\nFinal answer: B",
        "A. dog - incorrect\nB. cat - correct\nC. horse - incorrect",
        "A. dog\nB. cat\nC. horse\nD. None\nAnswer: B",
        "A and C are wrong, so B.",
        "<answer>B</answer>",
        "$\\boxed{\\text{B}}$",
        "\\boxed{cat}",
        '{"answer": "B", "reason": "A dog is larger"}',
        '```json\n{"choice": "b"}\n```',
        "The cat needs vitamin C.",
    ],
    ("animals", "C"): [
        "A horse is shown, so the answer is C.",
        "Option A is wrong. The correct option is C.",
        "<think>A? No.</think>C",
        "A? No. B? No. C.",
        "Neither A nor B. It is C.",
        "Therefore, C",
    ],
    ("animals", "D"): ["None", "none.", "D. None", "The answer is None"],
    ("animals", None): [
        *("", "E", "The answer is E.", "A or B", "A, B", "A and C", "A/B", "A B C D", "AB", "B?"),
        *("Maybe B", "Probably a cat", "B, but I'm not sure.", "A或B", "无法判断", "不是B"),
        "Both A and B",
        "Anything but B",
        "It is not B",
        "It's not a cat.",
        "B is wrong.",
        "I don't think it is B.",
        "The answer is not B.",
        "The answer is A or B.",
        "The answer is either A or B.",
        "The answer is A. The answer is B.",
        "A dog and a cat.",
        "A dog chases a cat.",
        "B. dog",
        "A. dog\nB. cat\nC. horse\nD. None",
        "A rabbit is shown.",
        "The category is unclear.",
        "I cannot tell if it is a cat.",
        "None of the options fit.",
        "A horse is shown, so the answer is E.",
        "<think>The answer is B",
    ],
    ("samples", "A"): ["A", "Sample B", "A. Sample B", "The answer is sample B."],
    ("samples", "C"): ["Both A and B", "C. Both A and B", "I think both A and B."],
    ("numbers", "A"): ["2", "There are 2.", "A. 2"],
    ("numbers", "B"): ["2.5", "It is 2.5 metres long."],
    ("numbers", None): ["3", "2 or 12", "125"],
    ("nested", "A"): ["It is red."],
    ("nested", "B"): ["It is red and blue.", "B. red and blue"],
    ("nested", "C"): ["a blue car", "It shows the blue car"],
    ("nested", "D"): ["None of the above.", "I pick none of the above"],
    ("yes/no", "A"): ["Yes, there is no doubt."],
    ("yes/no", "B"): ["No", "B. No", "No, it is not.", "(B) No."],
    ("yes/no", "C"): ["I can't tell.", "C. Can't tell"],
    ("yes/no", None): ["I have no idea.", "There is no doubt about the colour."],
    ("twins", "B"): ["B. left"],
    ("twins", None): ["left"],
    ("chinese", "B"): ["猫", "图中是一只猫。", "B、猫", "B.猫"],
    ("chinese", "C"): ["这是熊猫"],
}


@pytest.mark.parametrize(("options", "expected"), CASES)
def test_wordings(options, expected):
    read = {text: read_choice(text, OPTIONS[options]) for text in CASES[options, expected]}
    assert {text: key for text, key in read.items() if key != expected} == {}


def test_reference_examples(shared):
    for line in (shared / "reading/choice.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        assert read_choice(row["response"], row["options"]) == row["parsed"], row
