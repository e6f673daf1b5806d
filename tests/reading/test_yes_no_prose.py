"""Yes and no in prose: closing verdicts, restatements, checklists and reasoning that is cut off."""

import pytest

from sightcheck.reading.yes_no import read_yes_no

DOG = "Is there a dog in the image?"
CLAIM = "The bar for May is the tallest. True or False?"
KITCHEN = "Does this kitchen look clean?"
HAT = "Is the man without a hat?"
CHART = "According to the chart, is the red line longer than the blue line?"
BULB = "Is the woman about to change the bulb?"

CASES = {
    (CLAIM, "yes"): [
        "May reaches 40, and no other month passes 30.\n\n**True**",
        "May reaches 40. Therefore, the statement is **true**.",
        "The statement is correct: May reaches 40.",
        "True. June is not as tall.",
        "June is at 25 and May at 40, so true.",
        "The bar for May is indeed the tallest.",
        "True or False? True",
    ],
    (CLAIM, "no"): [
        "June reaches 40.\n\nBased on the chart alone:\n\nFalse",
        "June reaches 40, so the claim is not true.",
        'The statement "The bar for May is the tallest" is false.',
        "The statement that the bar for May is the tallest is incorrect.",
        "To check whether the statement is true, compare the bars. June is taller.\n\nFalse.",
        "- May: 25\n- June: 40\n\n**Answer: False**",
        "The bar for May is not the tallest.",
    ],
    (CLAIM, None): [
        "True or false, I cannot read the chart.",
        "If the statement is true, May is above 40.",
        "The statement is true. The statement is false.",
        "The chart uses a false origin.",
        "May is 20 + 5 = 25. Correct. June is harder to read.",
        "The statement may be true.",
    ],
    (KITCHEN, "yes"): [
        "The kitchen in the photo appears to be clean. The counters are bare.",
        "This kitchen seems very clean and well organized.",
        "It looks clean.",
        "Based on the image, the small kitchen does look clean.",
        "1. **Sink**: no dishes.\n2. **Floor**: swept.\n\nOverall, the kitchen appears clean.",
        "Yes, it does.\n\n- Dishes in the sink: No\n- Crumbs: No",
        "Are there dishes? No. Are there crumbs? No. So yes.",
        "The kitchen looks clean. Let me list why:\n\n1. **Sink**: The ta",
        "Yes, the kitchen looks clean. Let me list why:\n\n1. **Sink**: The ta",
    ],
    (KITCHEN, "no"): [
        "The kitchen does not appear to be clean. Dishes fill the sink.",
        "It doesn't look very clean.",
        "It does not appear that the kitchen is clean.",
        "The taps in this kitchen look clean, but the kitchen is not clean overall.",
    ],
    (KITCHEN, None): [
        "The taps in this kitchen look clean.",
        "The kitchen's floor looks clean.",
        "The kitchen sink is clean.",
        "The floor of the kitchen is not clean.",
        "The kitchen has a clean sink.",
        "Look at the sink. It is clean.",
        "The kitchen is almost clean.",
        "The kitchen looks clean, but in fact the floor is covered in grease.",
        "Let me check each part.\n\n1. **Sink**: Yes, this is clean.\n\n2. **Floor**: The til",
        "Let's see.\n\n1. **Sink**: Here the kitchen looks clean.\n\n2. **Floor**: The til",
        "Here is what I see.\nDishes: No.\nThe floor is tiled, and the walls are white.",
    ],
    (HAT, "yes"): ["The man is without a hat.", "Yes, he has no hat.", "He is without a hat."],
    (HAT, "no"): ["The man is not without a hat.", "No, he is wearing a hat."],
    (HAT, None): ["The man has no hat.", "The man is not wearing a hat.", "He does not."],
    ("Is the door not open?", "yes"): ["The door is not open."],
    ("Is the door not open?", None): ["The door is open.", "It is not."],
    ("Isn't the door open?", "no"): ["The door is not open."],
    (CHART, "yes"): ["The red line appears to be slightly longer than the blue line."],
    (CHART, None): [
        "The blue line is longer than the red line.",
        "The arrows make the red line look longer than the blue line.",
        "The red line appears longer than the blue line, but they are actually the same.",
    ],
    ("Is the cat in the box?", "yes"): ["The cat is sleeping in the cardboard box."],
    ("Is the cat in the box?", None): ["The cat is on the box.", "The cat has a box."],
    (BULB, "yes"): ["The woman is about to change the bulb."],
    (BULB, None): ["The light changes colour.", "The ladder stays the same."],
    ("Is there loose change on the table?", None): ["The light changes.", "It is unchanged."],
    ("Does the man's emotion change?", None): ["The lighting changes."],
    ("Are there headphones in the image?", "yes"): ["A boy wears a headphone on one ear."],
    ("Is there a trash can in the image?", "yes"): ["Two trash cans stand by the door."],
    (DOG, "yes"): [
        "Is it a dog? Yes. It has a collar and a long snout.",
        "Looking at the image: yes, there is one. It is brown.",
        "The image shows a living room. A dog lies on the sofa. The wal",
        "Collar: No.\nLeash: No.\nStill, a dog is lying on the rug.",
    ],
    (DOG, "no"): ["Let me look. No leash, no bowl. The answer is <|begin_of_box|>no<|end_of_box|>"],
    (DOG, None): [
        "Okay, the user wants to know about a dog. I see a dog on the left, or is it a",
        "Let me look closely. Fur? Yes. A tail? Yes. The ears are",
        "So the answer is yes. Wait, the snout looks too short for",
        "There is a dog. Actually, it is a fox.",
        "The cloud resembles a dog.",
    ],
}


@pytest.mark.parametrize(("question", "expected"), CASES)
def test_wordings(question, expected):
    read = {response: read_yes_no(response, question) for response in CASES[question, expected]}
    assert {response: answer for response, answer in read.items() if answer != expected} == {}


def test_reasoning_known_to_be_cut_off_is_not_read():
    reasoning = "Let me look closely. A dog is on the left."
    assert read_yes_no(reasoning, DOG) == "yes"
    assert read_yes_no(reasoning, DOG, cut_off=True) is None
    assert read_yes_no(f"Yes. {reasoning}", DOG, cut_off=True) == "yes"
