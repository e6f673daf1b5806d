"""Signs that a result is not what it seems."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sightcheck.core.benchmark import Answer
from sightcheck.core.errors import some
from sightcheck.core.result import Outcome
from sightcheck.reading.gaming import loops

_MANY_UNPARSED = 0.05
_TOO_GOOD = 20  # answers that are all their labels, word for word
_ENOUGH_TO_NOTICE = 5  # answers that are all the same
_MANY_CUT = 0.1
_ERROR_TEXT = re.compile(
    r"\W*(?:(?:api|http|request|connection|server|inference|generation)[ _]?)?"
    r"(?:error|exception|failed|failure|timeout|timed out)\b(?:\W*$|\s*[:\]>(-]| code| \d| occurred"
    r"| (?:in|during|while|processing|generating|loading|calling|to|after)\b)"
    r"|\W*(?:(?-i:[\w.]*[a-zI](?:Error|Exception))\b|traceback \(most|an error (?:has )?occurred"
    r"|cuda (?:error|out of memory)|rate limit|too many requests|internal server error"
    r"|service unavailable|bad gateway|[45]\d\d (?:client|server|bad|too|internal|service)\b)",
    re.IGNORECASE,
)
_TURN = re.compile(r"A(?:SSISTANT|ssistant):")
_SENTENCE_END = re.compile(r"[.!?]\s")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")


def warnings_about(
    outcomes: Sequence[Outcome],
    answers: Mapping[str, Answer],
    folder: Path | None = None,
    control: bool = False,
) -> list[str]:
    """`folder` is where the result will lie. Under a `control`, answers may all be alike."""
    read = [outcome for outcome in outcomes if outcome.status in ("ok", "unparsed")]
    warnings = [*_about_unparsed(read, answers, folder), *_about_texts(read)]
    said = {o.parsed if isinstance(o.parsed, str) else o.response for o in read}
    if len(read) >= _ENOUGH_TO_NOTICE and len(said) == 1 and not control:
        warnings.append(
            f"All {len(read):,} answers are the same ({str(said.pop())[:60]!r}). Check the prompt, "
            "and that the model sees the media."
        )
    if len(read) >= _TOO_GOOD and all(
        str(o.response).lower() == str(o.truth).lower() for o in read
    ):
        warnings.append(
            f"All {len(read):,} answers equal their labels. If the labels were taken for the "
            "answers, name the right field with --field response=NAME."
        )
    served = {str(a.record["served_by"]) for a in answers.values() if "served_by" in a.record}
    if len(served) > 1:
        warnings.append(f"The answers were served by different models: {some(sorted(served))}.")
    if failed := [outcome for outcome in outcomes if outcome.status == "failed"]:
        warnings.append(
            f"{len(failed):,} calls or verdicts failed, such as {failed[0].id}: {failed[0].error}"
        )
    if missing := [outcome for outcome in outcomes if outcome.status == "missing"]:
        warnings.append(f"{len(missing):,} answers are missing, such as {missing[0].id}.")
    return warnings


def _about_unparsed(
    read: Sequence[Outcome], answers: Mapping[str, Answer], folder: Path | None
) -> Iterator[str]:
    unparsed = [outcome for outcome in read if outcome.status == "unparsed"]
    if len(unparsed) <= _MANY_UNPARSED * len(read):
        return
    sentences = [f"{len(unparsed):,} of {len(read):,} answers are unparsed, {_such_as(unparsed)}."]
    if folder:
        sentences.append(f"`sightcheck show {shlex.quote(str(folder))} unparsed` lists them.")
    else:
        sentences.append("With --out, `sightcheck show` can list them.")
    if any(_is_closed(outcome) for outcome in unparsed):
        if not any("answer_by" in answer.record for answer in answers.values()):
            sentences.append(
                "A run with --answer-by constrained or --answer-by likelihood allows only valid "
                "answers."
            )
        if not any("verdicts" in outcome.detail for outcome in unparsed):
            sentences.append("--judge SPEC --option match=true has a model read them.")
    yield " ".join(sentences)


def _about_texts(read: Sequence[Outcome]) -> Iterator[str]:
    """Each of these makes a model seem to make up less than it does."""
    if errors := [o for o in read if _ERROR_TEXT.match((o.response or "")[:200])]:
        yield (
            f"{len(errors):,} of {len(read):,} answers look like error messages, "
            f"{_such_as(errors)}. They were scored: make a failed call's response null."
        )
    if chats := [outcome for outcome in read if _TURN.search(outcome.response or "")]:
        yield (
            f"{len(chats):,} of {len(read):,} answers hold turns of a chat, such as {chats[0].id}. "
            "All their text was scored: decode only the new tokens, and stop at the turn's end."
        )
    free = [outcome for outcome in read if not _is_closed(outcome)]
    if looping := [outcome for outcome in free if loops(outcome.response or "")]:
        yield (
            f"{len(looping):,} of {len(free):,} answers repeat themselves in a loop, such as "
            f"{looping[0].id}. What is repeated counts each time, which can flatter the score."
        )
    cut = [outcome for outcome in free if _ends_mid_sentence(outcome)]
    if len(cut) > _MANY_CUT * len(free):
        yield (
            f"{len(cut):,} of {len(free):,} answers end mid-sentence, such as {cut[0].id} "
            f"({'...' + (cut[0].response or '').rstrip()[-30:]!r}). Saying less flatters the "
            "score: compare only runs with the same token limit."
        )


def _such_as(outcomes: Sequence[Outcome]) -> str:
    return f"such as {(outcomes[0].response or '')[:60]!r}"


def _is_closed(outcome: Outcome) -> bool:
    """Whether the answer is one of a few labels, as against a free description."""
    is_label = isinstance(outcome.truth, str) and " " not in outcome.truth
    return is_label or (outcome.status == "unparsed" and isinstance(outcome.truth, dict))


def _ends_mid_sentence(outcome: Outcome) -> bool:
    if outcome.finish == "cut_off":  # an ok proves less: not every model can tell
        return True
    text = (outcome.response or "").rstrip()
    if not (text[-1:].isalnum() or text.endswith(",")):
        return False
    # A one-line caption or a list may well go without a full stop.
    return bool(_SENTENCE_END.search(text)) and not _LIST_ITEM.match(text.rpartition("\n")[2])
