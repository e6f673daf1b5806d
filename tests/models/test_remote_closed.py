"""Constrained answers and probabilities from servers."""

import json
import math

import pytest

from sightcheck.core.errors import ModelError
from sightcheck.core.judging import reply_schema
from support.remote import ask, every_back_end, model_for, no_keys  # noqa: F401
from support.servers import OpenAIServer, Raw, Say, Status

LABELS = ("Yes", "No")
PERSON = reply_schema(before=["joy", "fear"], after=["joy", "fear"])
PEOPLE = reply_schema(people=str) | {"properties": {"people": {"type": "array", "items": PERSON}}}
GOOD = json.dumps({"people": [{"before": "joy", "after": "fear"}]})


def scored(*tokens, text=None, **message):
    """A reply of these tokens. A dict has the rivals in one place, the written one first."""
    places = [token if isinstance(token, dict) else {token: 1} for token in tokens]
    rivals = [[{"token": t, "logprob": math.log(p)} for t, p in place.items()] for place in places]
    content = text or "".join(top[0]["token"] for top in rivals)
    choice = {
        "message": {"content": content, **message},
        "finish_reason": "stop",
        "logprobs": {"content": [top[0] | {"top_logprobs": top} for top in rivals]},
    }
    return Raw({"choices": [choice]})


@every_back_end
def test_a_constrained_answer_is_the_bare_label_or_the_object(Server):
    with Server(lambda asked: GOOD if asked.schema == PEOPLE else '{"answer": "No"}') as server:
        model = model_for(server)
        assert ask(model, labels=LABELS, answer_by="constrained").text == "No"
        assert ask(model, schema=PEOPLE, answer_by="constrained").text == GOOD
        ask(model, labels=LABELS)
    assert [asked.schema for asked in server.asked] == [reply_schema(answer=LABELS), PEOPLE, None]
    assert model.can - {"confidence"} == {"constrained", "system"}
    assert ("confidence" in model.can) == (Server is OpenAIServer)


@pytest.mark.parametrize(
    ("form", "said", "error"),
    [
        ({"labels": LABELS}, "Yes, there is.", "ignored structured output"),
        ({"labels": LABELS}, '{"answer": "Maybe"}', "ignored structured output"),
        ({"schema": PEOPLE}, GOOD.replace("fear", "awe"), "ignored structured output"),
        ({"schema": PEOPLE}, '{"people": [{"before": "joy"}]}', "ignored structured output"),
        ({"schema": PEOPLE}, Say(GOOD[:20], "cut_off"), "raise --max-new-tokens"),
        ({"labels": LABELS}, Status(400, "The image is broken."), "image is broken"),
    ],
)
def test_a_reply_outside_its_form_fails(form, said, error):
    with OpenAIServer(lambda asked: said) as server:
        reply = ask(model_for(server), answer_by="constrained", **form)
    whole_text = said if isinstance(said, str) else ""
    assert (reply.text, reply.finish, len(server.asked)) == (whole_text, "failed", 1)
    assert error in reply.error


def test_reasoning_that_leaves_no_room_for_the_form_is_cut_off():
    with OpenAIServer(lambda asked: Say('{"ans', "cut_off", reasoning=30)) as server:
        reply = ask(model_for(server), labels=LABELS, answer_by="constrained")
    assert (reply.text, reply.finish, reply.reasoned) == ("", "cut_off", True)


@every_back_end
def test_a_server_that_rejects_the_form_stops_the_run(Server):
    with Server(lambda asked: Status(400, "No json_schema.") if asked.schema else "{}") as server:
        model = model_for(server)
        assert ask(model, schema=PEOPLE).text == "{}"  # where it is only a wish, it is dropped
        with pytest.raises(ModelError, match=r"rejects structured output .* --answer-by"):
            ask(model, labels=LABELS, answer_by="constrained")


def test_a_rejection_that_quotes_a_form_which_has_worked_fails_alone():
    def script(asked):
        return Status(400, f"Bad: {asked.body}") if asked.number else '{"answer": "No"}'

    with OpenAIServer(script) as server:
        model = model_for(server)
        finishes = [ask(model, p, labels=LABELS, answer_by="constrained").finish for p in "ab"]
    assert finishes == ["ok", "failed"]


RIVALS = {"Yes": 0.4, " yes": 0.2, "NO": 0.2, "There": 0.1, "Yesterday": 0.1}


@pytest.mark.parametrize(
    ("said", "answer_by"),
    [
        (scored(RIVALS, "."), "generate"),
        (scored({"**": 0.9, "No": 0.1}, RIVALS, "**"), "generate"),
        (scored("<think>", "No", "</think>", "\n", RIVALS), "generate"),
        (scored("Yes", "?", "</think>", RIVALS, "<eos>", text="Yes", reasoning="Yes?"), "generate"),
        (scored('{"', {"answer": 0.9, "No": 0.1}, '":', ' "', RIVALS, '"}'), "constrained"),
    ],
)
def test_probabilities_are_read_where_the_answer_starts(said, answer_by):
    with OpenAIServer(lambda asked: said) as server:
        reply = ask(model_for(server), labels=LABELS, confidence=True, answer_by=answer_by)
    assert reply.probabilities == pytest.approx({"Yes": 0.75, "No": 0.25})
    assert server.asked[0].body.items() >= {"logprobs": True, "top_logprobs": 20}.items()


def test_no_probability_is_made_up():
    said = {"prose": scored("There", " is"), "none": "Yes", "no": Status(400, "No logprobs here.")}
    with OpenAIServer(lambda asked: said[asked.prompt]) as server:
        model, wish = model_for(server), {"labels": LABELS, "confidence": True}
        assert ask(model, "prose", **wish).probabilities is None
        assert ask(model, "none", confidence=True).text == "Yes"  # an open question has none
        for prompt, message in (("none", "sent no logprobs"), ("no", "rejects logprobs")):
            with pytest.raises(ModelError, match=message):
                ask(model_for(server), prompt, **wish)
