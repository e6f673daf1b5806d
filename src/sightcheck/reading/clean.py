"""What a reader sees of a model's output: its own turn, with no reasoning and no markup."""

import re

from sightcheck.core.thought import without_thought
from sightcheck.reading import turns
from sightcheck.reading.letters import as_seen

_SPECIAL_TOKEN = re.compile(
    r"<[|｜][\w▁]{1,30}[|｜]>|</?s>|<(?:[be]os|pad|end_of_turn|end_of_utterance|turn\|)>"
)
_FENCE = re.compile(r"```(?:[\w+-]{1,20}[ \t\r]*\n|json\b)?|~~~")
_LINE_MARKUP = re.compile(r"\n[ \t]*(?:[-=*_]{3,}[ \t\r]*(?=\n|\Z)|(?:(?:#{1,6}|[-*+•>])[ \t]+)+)")
_LINK = re.compile(r"!?\[([^\[\]\n]*)\]\([^()\s]*\)")
_STRUCK_OUT = re.compile(r"~~[^~\n]+~~")
# A star between spaces or digits multiplies, and an underscore inside a word is part of it.
_STARS = re.compile(r"( \* |\d\*(?=\d))|\*+")
_UNDERSCORES = re.compile(r"([^\W_]_+(?=[^\W_]))|_+")


def visible(text: str) -> str:
    """What a model said in its own turn, in plain letters and without Markdown."""
    return without_markup(turns.before_question(own_turn(text), turns.NEW_TOPIC))


def own_turn(text: str) -> str:
    """`text` in plain letters, less a decoded prompt, reasoning and further turns of chat."""
    return turns.before_next_turn(without_thought(turns.without_prompt(as_seen(text))))


def without_markup(text: str) -> str:
    """`text` without special tokens, code fences' markers and Markdown."""
    # The checks before each pattern spare plain text, which is most text, a scan.
    if "<" in text:
        text = _SPECIAL_TOKEN.sub("", text)
    if "`" in text or "~" in text:
        text = _STRUCK_OUT.sub("", _FENCE.sub("\n", text)).replace("`", "")
    text = _LINE_MARKUP.sub("\n", "\n" + text)
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    if "*" in text:
        text = _STARS.sub(r"\1", text)
    if "_" in text:
        text = _UNDERSCORES.sub(r"\1", text)
    return text.strip()
