import pytest

from sightcheck.reading.choice import read_choice
from sightcheck.reading.yes_no import read_yes_no

DOG = "Is there a dog in the image?"
OPTIONS = {"A": "shop assistant", "B": "cat"}
TEMPLATES = [
    "USER: {} ASSISTANT: {}",
    "A chat between a curious human and an AI assistant. USER: <image>\n{} ASSISTANT: {}</s>",
    "User:<image>{}<end_of_utterance>\nAssistant: {}",
    "user\n{}\nassistant\n{}",
    "system\nYou are a helpful assistant.\nuser\n{}\nassistant\n{}",
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>",
    "user\n\n{}assistant\n\n{}",
    "<|start_header_id|>user<|end_header_id|>{}<|start_header_id|>assistant<|end_header_id|>{}",
    "<bos><start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n{}",
    "<|user|>\n{}<|end|>\n<|assistant|>\n{}",
    "[INST] {} [/INST] {}",
    "### Human: {}\n### Assistant: {}",
    "### Instruction: {}\n### Response: {}",
    "{} ASSISTANT: {}",
]


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_decoded_chat_is_read_from_the_reply(template):
    prompt = f"{DOG} Please answer in one word. If so, say: yes."
    assert read_yes_no(template.format(prompt, "No"), DOG) == "no"
    assert read_yes_no(template.format(prompt, ""), DOG) is None
    prompt = "Who is it?\nA. shop assistant\nB. cat\nAnswer with the option's letter."
    assert read_choice(template.format(prompt, "B"), OPTIONS) == "B"
    assert read_choice(template.format(prompt, ""), OPTIONS) is None


@pytest.mark.parametrize(
    "chat", ["USER: A cat? ASSISTANT: Yes", "[INST] A cat? [/INST] Yes", "A cat? Assistant: Yes"]
)
def test_a_chat_after_the_answer_does_not_replace_it(chat):
    assert read_yes_no(f"No. {chat}", DOG) == "no"
