"""Choices made in prose, refusals that name letters, and reasoning that is cut off."""

from string import ascii_uppercase

import pytest

from sightcheck.reading.choice import read_choice


def lettered(*texts):
    return dict(zip(ascii_uppercase, texts, strict=False))


OPTIONS = {
    "animals": lettered("dog", "cat", "horse", "sheep"),
    "angles": lettered("30°", "60°", "120°", "150°"),
    "numbers": lettered("3", "5", "8", "13"),
    "points": lettered("Point A", "Point B", "Point C", "Point D"),
    "boxes": lettered("Box A", "Box B"),
    "rotated": lettered("Box B", "Box A"),
    "images": lettered("the second image", "the third image", "the fourth image"),
    "depth": lettered("A is closer", "B is closer"),
    "many": lettered(*(f"bird {name}" for name in range(101, 127))),
}
CASES = {
    ("animals", "B"): [
        "Whiskers and slit pupils are visible. The animal in the photo is:\n\n**B. cat**",
        "It is not a dog, and a horse is far larger.\n\n(b) cat",
        "Let's look at the options:\n\nA. dog: no snout\nB. cat: whiskers\n\nSo it must be:\n\nB",
        "A dog would pant, and a sheep has wool.\n\n### ✅ **B. cat**",
        "B. cat\n\nExplanation:\nA. dog: has a longer snout.\nC. horse: far larger.",
        "The whiskers point to a cat (option B), whereas a dog (option A) is unlikely.",
        "Option B best describes the animal. Options A, C and D are farm animals or larger pets.",
        "The best description is a cat. A dog has a longer snout.",
        "Dogs pant and horses have manes. Therefore, the animal is a cat.",
        "Option A can be ruled out, and option C is too large. That leaves option B.",
        "The image shows a cat. It might be asleep.",
        "A is correct about the size, as is C. Still, the answer is B.",
        "The answer is B. The whiskers and the pointed ears are typical of",
        "A dog or a horse would be larger. The answer is <|begin_of_box|>B<|end_of_box|>.",
        "There is no dog here. It is a cat.",
    ],
    ("animals", None): [
        "I'm sorry, but I can't tell whether it is A, B, C or D.",
        "I don't see any animal in this picture. A cat would have whiskers.",
        "There is no animal here, so option A does not apply, nor does B.",
        "None of these fit, although a cat comes closest.",
        "It is a rabbit, which is not among the options. A cat is the closest.",
        "Let's check each option:\n\n(A) dog",
        "Let's check each option.\n\nA. dog: The snout is too short, so this is wrong.\n\nB. cat",
        "1. Option A is incorrect.\n2. Option B",
        "The dog on the left is brown. The animal that the arrow points to has",
        "Okay, the user wants the animal. Option A fits the ears. Option B has",
        "So the answer is B. Wait, the ears look too long for",
        "The only animal that looks like a cat is the",
        "Option A is the best match. Option B is the best match.",
        "Option A matches the colour, but the shape is off. Option B is rounder.",
    ],
    ("angles", "C"): [
        "Points A and B lie on the circle, and angle D is 60°. The angle is:\n\n(c) 120°",
        "The angle at B is 60°, and its supplement is 180° - 60°. Thus, x = 120°.",
        "Since ∠A = 30° and ∠B = 30°, we get:\n\n**120°**",
    ],
    ("angles", None): [
        "Points A and B lie on the circle.",
        "The angle at C is 60°, so the one that we need is 100°.",
        "We know that x + 60° = 180°.\n\nSubtracting from both sides gives",
        "So the first angle is 30°. The second angle lies opposite and",
        "Option (a) 30° is too small.\n\nOption (b) 60° is too small.\n\nOption (c) 120°",
    ],
    ("numbers", "C"): ["There are 3 red cubes and 5 blue ones, so there are 8 in all."],
    ("numbers", None): ["The first bar is 5 high. The second bar reaches", "P(A) is 0.4."],
    ("points", "C"): [
        "The reference is on the ear. Points A and B are on the paw. Point C is the best match.",
        "Point C corresponds to the reference. Points A, B, and D are on the tail.",
        "A and B mark the wheels, while D marks the roof. Hence C corresponds to the reference.",
        "The point that best matches the reference is point C. Point A is on the handle.",
        "- Point A is on the wing.\n- Point B is on the tail.\n- Point C is on the nose.\n\n"
        "The reference is on the nose, so the corresponding point is:\n\n(C) Point C",
        "Point C is most likely the match, since points A and D lie on the background.",
        "Point A is on the lid.\nPoint B is on the base.\nTherefore, I would go with point C.",
    ],
    ("points", None): [
        "Point A is on the wing, while point B is on the tail.",
        "Points A and D are both on the toe.",
        "I can't see any points labeled A, B, C, or D in the second image.",
        "The second image does not contain circles marked A to D.",
        "There are no labels in the image. Point A may be missing.",
        "The reference is on the ear. Point A is on the paw. Point B is on the",
        "Either point B or point C could be the best match.",
    ],
    ("boxes", "B"): [
        "Bounding box B more accurately encloses the mug. Box A cuts off the handle.",
        "Box A includes a lot of background, whereas box B fits the mug more tightly.",
        "Box B is the better fit. In contrast, box A covers only the rim.",
        "Compared to Box A, Box B localizes the mug better.",
        "While box A covers most of it, box B is more accurate.",
        "Box B is tighter than box A. Box A takes in the saucer.",
        "Box A is less accurate than Box B, so Box B is my pick.",
        "Box B encloses the mug better. Box A is too wide and takes in the",
    ],
    ("boxes", None): [
        "Neither box A nor box B contains a mug. Box A surrounds a plate.",
        "There is no mug in the image. Box A surrounds a plate.",
        "Both boxes are equally accurate, though box A is red.",
        "I apologize, but the image shows no bounding boxes labeled A or B.",
        "Box A is less accurate than box B.",
    ],
    ("rotated", "A"): ["Frame B is the better fit.", "Box B", "A", "The answer is (A) Box B."],
    ("images", "B"): [
        "The third image (Choice B) is more similar in style. The second image is a sketch.",
        "Image B is the most similar, while images A and C use other colours.",
        "The second image (A) is a photo. The third image (B) most closely matches the reference.",
    ],
    ("depth", "B"): [
        "Point B is closer to the camera than point A.",
        "Point A is on the far wall, while point B is much closer to the camera.",
        "The point labeled B appears to be nearer. A lies in the background.",
        "A is not closer; B is closer.",
        "(B) B is closer",
        "The answer is B.",
        "It is B.",
    ],
    ("depth", None): [
        "Point A is farther from the camera than point B.",
        "Point A is on the door.",
        "I do not see points A and B, so I cannot say which is closer.",
    ],
    ("many", "I"): [
        "I",
        "I.",
        "(I)",
        "The answer is I.",
        "I think option I fits.",
        "I is correct.",
    ],
    ("many", "X"): ["X", "x", "I would say X", "I was unsure at first. Answer: (x)", "bird 124"],
    ("many", None): ["I was not shown a bird.", "I would need a larger image.", "So x is small."],
}


@pytest.mark.parametrize(("options", "expected"), CASES)
def test_wordings(options, expected):
    read = {text: read_choice(text, OPTIONS[options]) for text in CASES[options, expected]}
    assert {text: key for text, key in read.items() if key != expected} == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("B. cat", "B"),
        ("The answer is B.", "B"),
        ("On the left is a cat.", None),
        ("The ears are pointed.\n\nB. cat", None),
    ],
)
def test_a_reply_known_to_be_cut_off_needs_an_outright_answer(text, expected):
    assert read_choice(text, OPTIONS["animals"]) == "B"
    assert read_choice(text, OPTIONS["animals"], cut_off=True) == expected
