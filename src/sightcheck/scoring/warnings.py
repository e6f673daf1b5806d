"""Signs that a result is not what it seems."""

from collections.abc import Mapping, Sequence

from sightcheck.core.benchmark import Answer
from sightcheck.core.errors import some
from sightcheck.core.result import Outcome

_MANY_UNPARSED = 0.05
_TOO_GOOD = 20  # answers that are all their labels, word for word
_ENOUGH_TO_NOTICE = 5  # answers that are all the same


def warnings_about(outcomes: Sequence[Outcome], answers: Mapping[str, Answer]) -> list[str]:
    warnings = []
    read = [outcome for outcome in outcomes if outcome.status in ("ok", "unparsed")]
    unparsed = [outcome for outcome in read if outcome.status == "unparsed"]
    if len(unparsed) > _MANY_UNPARSED * len(read):
        warnings.append(
            f"{len(unparsed):,} of {len(read):,} answers are unparsed, such as "
            f"{(unparsed[0].response or '')[:60]!r}. `sightcheck show DIR unparsed` lists them."
        )
    said = {o.parsed if isinstance(o.parsed, str) else o.response for o in read}
    if len(read) >= _ENOUGH_TO_NOTICE and len(said) == 1:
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
