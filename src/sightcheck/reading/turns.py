"""Where a model's own turn begins and ends. Some models go on to make up the rest of the chat."""

import re

# The marks of a chat template, as they are decoded with or without its special tokens
_USER = re.compile(
    r"\b(?:user|human):|(?<![^\s>])(?<!\w )user[\r\n<]|<[|｜]user[|｜]>|\[INST\]|### ?instruction:"
    r"|\n(?:question|q) ?:",
    re.IGNORECASE,
)
_ASSISTANT = re.compile(
    r"\bassistant:|(?:(?<! )assistant|(?<=[\n>])model)(?=[\r\n]|<\||\Z)|<[|｜]assistant[|｜]>"
    r"|\[/INST\]|### ?response:",
    re.IGNORECASE,
)
_SIGNS = (":", "：", "<", "[", "user", "assistant", "model")  # every mark of a turn has one
_TAGS = r"(?:<[^<>]{1,30}>|[\s#]){0,20}"
_OPENS_WITH_A_QUESTION = re.compile(rf"(?!\W*(?:(?i:yes|no)|[B-H])\b){_TAGS}[^.!?\n]*\?")
_PREAMBLE = re.compile(
    rf"{_TAGS}(?:\Z|system\b|a chat between|you are an? |below is an)", re.IGNORECASE
)
# What may stand before the first word
_PADDING = re.compile(
    r"(?:</?s>|<(?:[be]os|pad|\|endoftext\|)>|\s|(?:<\|im_start\|>)?assistant[:\n])*", re.IGNORECASE
)
# A description may have a heading "Human:", so that alone is no turn.
_NEXT_TURN = re.compile(
    r"</s>|<(?:eos|end_of_turn|end_of_utterance|start_of_turn|turn\|)>|\[INST\]"
    r"|<[|｜](?i:im_end|im_start|eot(?:_id)?|end|endoftext|end.of.(?:text|sentence)|user|assistant"
    r"|start_header_id)[|｜]>"
    r"|(?:USER|ASSISTANT):|###? ?(?:Human|User|Assistant|Instruction):|\n(?:user|assistant)\r?\n"
    r"|\b(?i:user|human):(?=[^.!\n]{0,300}\?|(?s:.{0,600}?)\b(?i:assistant|ai|gpt):)"
    r"|(?:用户|人类)[:：]"
)

_ASKS = (
    r"(?:Is|Are|Was|Were|Do|Does|Did|Has|Have|Can|Will|What|Which|Who|Where|When|Why|How)\b"
    r"[^.!?\n]{1,300}\?"
)
_LABELLED = r"\n[ *#]{0,6}(?i:question|q|问题|问) ?\d{0,3}\**[:：]"
# In a description a question may be rhetorical, or a heading.
NEW_TOPIC = re.compile(
    rf"{_LABELLED}|\n(?=[^\n]{{0,300}}\b(?:image|picture|photo|video)\b)"
    rf"(?:{_ASKS}|Describe [^\n]{{1,100}})[ \r]*\n"
)
ANY_QUESTION = re.compile(
    rf"{_LABELLED}|(?<=\s)(?i:user|human|assistant|question):|(?<![^\s.!])(?<!\bthe )(?<!: ){_ASKS}"
    r"|\n[^\n]{1,300}[?？][ \r]*\n"
)
_LEADS_UP = re.compile(
    r"\A\W*\Z|[:：][\s*]{0,9}\Z|\A\W*(?:sure|certainly|here)\b[^\n]*\s*\Z", re.IGNORECASE
)


def without_prompt(response: str) -> str:
    """`response` from the model's first word on, where it holds the whole decoded chat."""
    reply = _may_have_turns(response) and _ASSISTANT.search(response)
    if not reply:
        return response
    user = _USER.search(response, 0, reply.start())
    # Other words before the user's turn are the answer, and the chat after them is made up.
    opening, end = (_PREAMBLE, user.start()) if user else (_OPENS_WITH_A_QUESTION, reply.start())
    return response[reply.end() :] if opening.match(response, 0, end) else response


def _may_have_turns(text: str) -> bool:
    """Spares plain prose, which is most text, the search for them."""
    lower = text.lower()
    return any(sign in lower for sign in _SIGNS)


def last_reply(prompt: str) -> str:
    """What a chat template has written into the model's turn, at the end of a prompt."""
    *earlier, reply = _ASSISTANT.split(prompt)
    return reply if earlier else ""


def before_next_turn(text: str) -> str:
    """`text` up to an end-of-turn token, or to the mark that opens another turn."""
    padding = _PADDING.match(text)
    start = padding.end() if padding else 0
    end = _may_have_turns(text) and _NEXT_TURN.search(text, start)
    return text[start : end.start() if end else None]


def before_question(text: str, questions: re.Pattern[str]) -> str:
    """`text` up to the first of `questions` that follows something said."""
    question = questions.search(text)
    if not question or _LEADS_UP.search(text, 0, question.start()):
        return text
    return text[: question.start()]
