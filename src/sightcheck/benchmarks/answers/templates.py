"""Cuts the prompt from a reply that was decoded together with it."""

import re

from sightcheck.core.questions import asks


def _turn(roles: str, others: str) -> re.Pattern[str]:
    """How chat templates open a turn, with their special tokens or without."""
    return re.compile(
        rf"<[|｜](?:im_)?(?:{roles})(?:_token)?[|｜]>(?::|(?:{roles})<\|im_middle\|>)?"
        rf"|(?:<[|\w]+>)(?:{roles})(?:<\|(?:end_header_id|header_end|end_of_role|message|im_sep)\|>|\b)"
        rf"|(?:#{{1,3}} ?)?\b(?:{roles}) ?:|{others}",
        re.IGNORECASE,
    )


_USER = _turn("user|human", r"\[INST\]|### Instruction:|\A\W*(?:Question|S?ER):|(?-i:user) ?\n")
_MODEL = _turn(
    "assistant|chatbot|gpt",
    r"\[/INST\]|### Response:|<[|\w]+>model\b|(?-i:\bAI:|assistant ?\n|\nmodel\n|assistant\Z)",
)
_ANSWER = re.compile(r"\b(?:short )?answer:", re.IGNORECASE)
_HINTS = ("assistant", "inst]", "model", "answer:", "response:", "ai:", "gpt", "chatbot")
_TOKEN = r"<[|｜/]?[\w▁]+[|｜]?>"
# What stands before the first turn of a prompt. Anything else is a reply that runs on.
_PREAMBLE = re.compile(
    rf"(?:{_TOKEN}|\W)*\Z|(?:{_TOKEN}|\s)*(?:system|you are)\b"
    r"|.*\b(?:assistant|helpful|instruction|(?:chat|conversation) between|following image)\b"
    r".*[.!>\n#] *\Z",
    re.IGNORECASE | re.DOTALL,
)
_END = re.compile(
    r"</s>|<[|｜]?(?:im_end|eot|eos|end(?!_?(?:of_)?(?:th|box)))[\w▁]*[|｜]?>\s*\Z|###\s*\Z"
)
_SHORTEST_PROMPT = 12  # characters
_LONGEST_PREAMBLE = 4000


def without_prompt(text: str, asked: str | None) -> str:
    """`text` from where the model's turn begins. `asked` is the prompt, if the file has it."""
    if len(text) < _SHORTEST_PROMPT:
        return text
    lower = text.lower()
    if any(hint in lower for hint in _HINTS) and (turn := _model_turn(text, asked)) is not None:
        return _END.sub("", turn).strip()
    if asked and len(asked) >= _SHORTEST_PROMPT and text.lstrip().startswith(asked):
        return text.lstrip().removeprefix(asked).strip() or text
    return text


def _model_turn(text: str, asked: str | None) -> str | None:
    users = list(_USER.finditer(text))
    if not users:  # a slice can take the first marker with it
        opening = _MODEL.search(text)
        before = text[: opening.start()].replace("<image>", "").strip() if opening else ""
        is_prompt = not before or (asked and before.startswith(asked))
        return text[opening.end() :] if opening and is_prompt else None
    preamble = text[: users[0].start()]
    is_reply = len(preamble) > _LONGEST_PREAMBLE or "think" in preamble or "ASSISTANT:" in preamble
    if is_reply or not _PREAMBLE.match(preamble):
        return None
    marker = _ANSWER if users[0][0].lower().endswith("question:") else _MODEL
    turns = []
    for user, end in zip(users, [*(user.start() for user in users[1:]), len(text)], strict=True):
        if opening := marker.search(text, user.end(), end):
            turns.append((text[user.end() : opening.start()], text[opening.end() : end]))
    # Examples come before the real question, and turns that the model made up come after it.
    fitting = [said for question, said in turns if asked and asks(question, asked)]
    fitting += [said for question, said in turns if "<image>" in question]
    has_example = users[0][0].startswith("###")  # Vicuna's first template has one built in
    fitting += [said for _, said in (turns[::-1] if has_example else turns)]
    return fitting[0] if fitting else None
