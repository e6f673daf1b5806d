import pytest

from sightcheck.core.judging import reply_schema
from sightcheck.engine.verdicts import InvalidVerdict, read_verdict

SCHEMA = reply_schema(score=range(1, 6), reason=str)
PROMPT = 'Rate it. Reply with JSON: {"score": n, "reason": "one or two sentences"}'
COPY, OWN = '{"score": 1, "reason": "One or two sentences."}', '{"score": 4, "reason": "Close."}'


@pytest.mark.parametrize(
    "reply", [OWN, f"The form is {COPY}, so {OWN}", f"[THINK]{COPY}[/THINK]{OWN}"]
)
def test_only_the_judge_s_own_words_are_its_verdict(reply):
    assert read_verdict(reply, SCHEMA, PROMPT) == {"score": 4, "reason": "Close."}


@pytest.mark.parametrize("reply", [COPY, f"[THINK]Perhaps {OWN}"])
def test_a_copied_placeholder_or_unfinished_thought_is_no_verdict(reply):
    with pytest.raises(InvalidVerdict):
        read_verdict(reply, SCHEMA, PROMPT)
