"""A model's private reasoning, which is never its answer."""

import re

_NAME = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
# The marks around reasoning. The group takes part in those that end it.
_THOUGHT_MARK = re.compile(
    rf"(?=[<◁\[])(?:[<◁]{_NAME}[>▷]|(?-i:\[THINK\])|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel>|<\|channel\|>(?!final)"  # Gemma; gpt-oss
    rf"|([<◁]/{_NAME}[>▷]|(?-i:\[/THINK\])|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<channel\|>|<\|channel\|>final(?:[^<>]{0,30}<\|constrain\|>\w{1,12})?<\|message\|>))",
    re.IGNORECASE,
)
# Whatever comes before one of these leads up to the answer.
_ANSWER_OPENS = re.compile(r"<(?:answer|conclusion)>", re.IGNORECASE)
_ANSWER_MARK = re.compile(r"</?(?:answer|conclusion)>", re.IGNORECASE)
_FIRST_STAGE = re.compile(r"\s*<SUMMARY>")  # LLaVA-CoT's stages end in a <CONCLUSION>.
# Decoding may strip a channel's special tokens, and leave its name glued to the text.
_BARE_CHANNEL = re.compile(r"\s*(?:analysis(?=[A-Z])|(thought\n))")
_GLUED_SENTENCE = re.compile(r"""(?<=[a-z)"'*][.!?])(?=[A-Z*])""")


def without_thought(text: str) -> str:
    """`text` less its reasoning. Reasoning that never ends leaves nothing."""
    if "<" in text or "[" in text or "◁" in text:
        text = _outside_marks(text)
        if answer := _ANSWER_OPENS.search(text):
            return _ANSWER_MARK.sub("\n", text[answer.end() :]).strip()
        if _FIRST_STAGE.match(text):
            return ""
    if channel := _BARE_CHANNEL.match(text):
        rest = text[channel.end() :]
        return _after_bare_thought(rest) if channel[1] else rest.partition("assistantfinal")[2]
    return text


def opens_thought(text: str) -> bool:
    """Whether the first mark of reasoning in `text` is one that opens it."""
    mark = _THOUGHT_MARK.search(text)
    return mark is not None and not mark[1]


def closes_thought(text: str) -> bool:
    return any(_THOUGHT_MARK.findall(text))


def ends_in_thought(text: str, *, opened: bool = False) -> bool:
    """Whether reasoning is still open after `text`. `opened` says that it was so before."""
    closers = _THOUGHT_MARK.findall(text)
    return not closers[-1] if closers else opened


def _outside_marks(text: str) -> str:
    first, *rest = _THOUGHT_MARK.split(text)
    kept, thinking = [first], False
    for closes, following in zip(rest[::2], rest[1::2], strict=True):
        if closes and not thinking:  # The chat template opened the block, in the prompt.
            if not following.strip() and len(kept) > 1:
                continue
            kept.clear()
        thinking = not closes
        if closes:
            kept.append(following)
    return " ".join(kept)


def _after_bare_thought(text: str) -> str:
    """With its end mark stripped, a thought ends where one sentence runs into the next."""
    _, *later = _GLUED_SENTENCE.split(text)
    if later:
        return later[-1]
    return text if len(text.split()) == 1 else ""  # One word follows an empty thought.
