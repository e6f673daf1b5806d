"""Each SDK against a loopback server: replies, faults, retries and concurrency."""

import email.utils
import signal
import subprocess
import sys
import threading
import time

import pytest

from sightcheck.core.errors import ModelError
from sightcheck.core.judging import reply_schema
from sightcheck.core.model import Reply
from sightcheck.models.remote import retries
from support.remote import BACK_ENDS, ask, every_back_end, model_for, no_keys, questions  # noqa: F401
from support.servers import (
    HANG_UP,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    GeminiServer,
    OpenAIServer,
    Raw,
    Say,
    Status,
)

SCHEMA = reply_schema(score=range(1, 6))
NOW = {"retry-after": "0"}


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_DELAY", 0.001)


@every_back_end
def test_a_reply_carries_its_tokens_and_the_model_that_served(Server):
    with Server(lambda asked: f"Re: {asked.prompt}") as server:
        model = model_for(server, temperature=0)
        assert ask(model, "猫?", schema=SCHEMA) == Reply(
            "猫?", "Re: 猫?", "ok", None, "any-served", INPUT_TOKENS, OUTPUT_TOKENS
        )
    [asked] = server.asked
    assert (asked.limit, asked.temperature, asked.seed, asked.schema) == (16, 0, None, SCHEMA)
    assert model.work["calls"] == 1


@every_back_end
@pytest.mark.parametrize(
    ("said", "text", "finish"),
    [
        (Say(None), "", "empty"),
        (Say(" \n"), "", "empty"),
        (Say(" Yes.\n"), "Yes.", "ok"),
        (Say("A dog and", "cut_off"), "A dog and", "cut_off"),
        (Say("No, I cannot help.", "refused"), "", "refused"),
        (Say(None, "blocked"), "", "refused"),
        (Status(400, "Filtered.", "content_filter"), "", "refused"),
        (Status(400, "The image is broken."), "", "failed"),
    ],
)
def test_how_a_reply_ended_is_recorded_and_not_retried(Server, said, text, finish, caplog):
    with Server(lambda asked: said) as server:
        reply = ask(model_for(server))
    assert (reply.text, reply.finish) == (text, finish)
    assert bool(reply.error) == (finish in ("refused", "failed"))
    assert len(server.asked) == 1
    assert not caplog.messages


@every_back_end
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Status(500, "Boom."), "HTTP 500: Boom."),
        (Raw(b"<h1>Bad\n\x1bgateway</h1>", 502), "HTTP 502: <h1>Bad gateway</h1>"),
        (Raw(b"\xff\xfe\xfa", 500), ": "),
        (HANG_UP, "the connection broke"),
        (Raw(b"<html>Sign in</html>"), "malformed reply: <html>Sign in"),
        (Raw(b""), "malformed reply"),
        (Raw({}), "malformed reply"),
        (Raw([1]), "malformed reply"),
        (Raw({"error": {"message": "Upstream fell over."}}), "Upstream fell over."),
        (Raw({"choices": [], "candidates": [], "content": "Yes"}), "malformed reply"),
        (Say(5), "malformed reply"),
    ],
)
def test_a_passing_fault_is_retried_in_one_layer_and_then_is_a_failure(Server, fault, error):
    def script(asked):
        return "Yes" if asked.prompt == "mends" and asked.attempt == 2 else fault

    with Server(script) as server:
        model = model_for(server, retries=2)
        replies = {reply.key: reply for reply in model.answer(questions("mends", "stays"))}
    assert replies["mends"].text == "Yes"
    assert (replies["stays"].text, replies["stays"].finish) == ("", "failed")
    assert error in replies["stays"].error
    assert len(server.asked) == model.work["calls"] == 6


@every_back_end
def test_half_a_character_in_a_prompt_does_not_stop_the_run(Server):
    with Server() as server:
        replies = {r.key: r.text for r in model_for(server).answer(questions("\ud83d", "whole"))}
    assert (len(replies), replies["whole"]) == (2, "Yes")


@every_back_end
def test_a_call_times_out(Server):
    with Server(lambda asked: server.stall()) as server:
        model = model_for(server, timeout=0.2, retries=1)
        reply = ask(model)
    assert (reply.finish, model.work["calls"]) == ("failed", 2)
    assert "timed out" in reply.error


@every_back_end
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("BAD_KEY", "denied access .* key_env=NAME"),
        ("NO_MODEL", "does not have this model .* Check the model's name"),
        ("NO_CREDIT", "credit or quota is used up .* Add credit"),
    ],
)
def test_a_hopeless_fault_stops_the_run_at_once(Server, fault, message):
    with Server(lambda asked: getattr(Server, fault) if asked.number else "Yes") as server:
        replies = model_for(server, concurrency=1).answer(questions(*"abcdef"))
        assert next(replies).text == "Yes"
        with pytest.raises(ModelError, match=message):
            next(replies)
    assert len(server.asked) == 2


def test_replies_that_have_arrived_are_yielded_before_the_error():
    turns = {prompt: threading.Event() for prompt in ("first", "fatal", "late")}

    def script(asked):
        turns[asked.prompt].wait()
        return OpenAIServer.NO_CREDIT if asked.prompt == "fatal" else "Yes"

    def wait_for_calls(count):
        while len(calls_under_way() - before) != count:
            time.sleep(0.005)

    before = calls_under_way()
    with OpenAIServer(script) as server:
        replies = model_for(server).answer(questions(*turns))
        threading.Thread(target=lambda: (wait_for_calls(3), turns["first"].set())).start()
        assert next(replies).key == "first"
        for left, prompt in ((1, "fatal"), (0, "late")):
            turns[prompt].set()
            wait_for_calls(left)
        assert next(replies).key == "late"
        with pytest.raises(ModelError):
            next(replies)


def calls_under_way():
    return {thread for thread in threading.enumerate() if thread.name == "sightcheck-call"}


@every_back_end
def test_a_server_that_is_not_there_stops_the_run(Server):
    with Server() as server:
        model = model_for(server, concurrency=2, retries=1)
    with pytest.raises(ModelError, match=f"{server.url} cannot be reached"):
        next(model.answer(questions(*map(str, range(50)))))
    assert model.work["calls"] <= 4


def test_a_server_that_fails_every_call_stops_the_run():
    with OpenAIServer(lambda asked: Status(500)) as server, pytest.raises(ModelError, match="row"):
        list(model_for(server, retries=0).answer(questions(*map(str, range(1000)))))
    assert len(server.asked) <= retries.HOPELESS + 16


@pytest.mark.parametrize(
    ("Server", "throttling"),
    [
        *((Server, Status(429, headers={"retry-after": "0.3"})) for Server in BACK_ENDS),
        (OpenAIServer, Status(429, headers={"retry-after-ms": "300"})),
        (
            GeminiServer,
            Status(429, "Check your plan and billing details.", details=[{"retryDelay": "0.3s"}]),
        ),
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept(Server, throttling):
    with Server(lambda asked: "Yes" if asked.number else throttling) as server:
        assert ask(model_for(server)).text == "Yes"
    assert server.asked[1].at - server.asked[0].at >= 0.3


@pytest.mark.parametrize(
    "throttling",
    [
        Status(
            429, headers={"retry-after": email.utils.formatdate(time.time() + 9e4, usegmt=True)}
        ),
        Status(429, details=[{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]),
    ],
)
def test_a_wait_of_hours_stops_the_run(throttling):
    with GeminiServer(lambda asked: throttling) as server, pytest.raises(ModelError, match="wait"):
        ask(model_for(server))


def test_endless_throttling_is_a_failure():
    with OpenAIServer(lambda asked: Status(429, headers=NOW)) as server:
        assert ask(model_for(server, retries=2)).finish == "failed"
    assert len(server.asked) == 5


def test_concurrency_falls_under_throttling_and_recovers():
    crowd = threading.Barrier(8)

    def script(asked):
        if asked.number < 8:
            crowd.wait(30)
        elif asked.number == 8:
            crowd.abort()
        time.sleep(0.06)
        return Status(429, headers={"retry-after": "0.3"}) if asked.number < 8 else "Yes"

    with OpenAIServer(script) as server:
        replies = list(model_for(server).answer(questions(*map(str, range(90)))))
    assert [reply.text for reply in replies] == ["Yes"] * 90
    assert max(asked.running for asked in server.asked[8:16]) <= 5
    assert max(asked.running for asked in server.asked[16:]) > 5
    assert server.peak == 8


def test_calls_never_run_further_ahead_of_the_consumer_than_the_concurrency():
    with OpenAIServer() as server:
        replies = model_for(server, concurrency=3).answer(questions(*"abcdefghij"))
        for consumed, _ in enumerate(replies):
            time.sleep(0.02)
            assert len(server.asked) <= consumed + 3
    assert len(server.asked) == 10


def test_closing_ends_the_retries():
    def script(asked):
        return "Yes" if asked.prompt == "a" else Status(500, headers={"retry-after": "100"})

    before = calls_under_way()
    with OpenAIServer(script) as server:
        replies = model_for(server).answer(questions(*"abc"))
        assert next(replies).key == "a"
        while len(server.asked) < 3:
            time.sleep(0.005)
        time.sleep(0.1)
        replies.close()
        for thread in calls_under_way() - before:
            thread.join(30)
        assert not calls_under_way() - before


def test_ctrl_c_does_not_wait_for_calls():
    program = """
import signal, sys
from sightcheck.core.model import Group, ModelSpec, Request
from sightcheck.models.openai import OpenAI
signal.signal(signal.SIGINT, signal.default_int_handler)
model = OpenAI(ModelSpec("openai", "any", base_url=sys.argv[1]))
list(model.answer([Group(None, [Request("a", "a", 1)])]))
"""

    def script(asked):
        child.send_signal(signal.SIGINT)
        return server.stall()

    with OpenAIServer(script) as server:
        child = subprocess.Popen(
            [sys.executable, "-c", program, server.url], stderr=subprocess.PIPE
        )
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]


@every_back_end
def test_reasoning_that_uses_up_the_limit_is_reported(Server):
    def script(asked):
        return Say("Yes", reasoning=90) if asked.limit > 100 else Say(None, "cut_off", reasoning=13)

    with Server(script) as server:
        reply = ask(model_for(server))
        mended = ask(model_for(server, reasoning_tokens=4096))
    assert (reply.text, reply.finish, reply.reasoned) == ("", "cut_off", True)
    assert (mended.text, mended.output_tokens, mended.reasoned) == ("Yes", 90 + OUTPUT_TOKENS, True)


@every_back_end
def test_a_server_that_rejects_a_schema_is_asked_without(Server, caplog):
    with Server(lambda asked: Status(422, "Unexpected field.") if asked.schema else "{}") as server:
        model = model_for(server, concurrency=1)
        assert [r.text for r in model.answer(questions(*"abc", schema=SCHEMA))] == ["{}"] * 3
    assert len(server.asked) == 4
    assert ["structured output" in message for message in caplog.messages] == [True]


def test_one_bad_request_does_not_turn_structured_output_off(caplog):
    with OpenAIServer(lambda asked: Status(400) if asked.prompt == "bad" else "{}") as server:
        model = model_for(server, concurrency=1)
        replies = list(model.answer(questions("bad", "good", schema=SCHEMA)))
    assert [reply.finish for reply in replies] == ["failed", "ok"]
    assert server.asked[-1].schema == SCHEMA
    assert not caplog.messages


def test_a_reasoning_model_under_an_unknown_name_is_adapted_to(caplog):
    def script(asked):
        if "max_tokens" in asked.body:
            return Status(
                400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
            )
        return "Yes" if asked.temperature is None else Status(400, "Unsupported: 'temperature'.")

    with OpenAIServer(script) as server:
        model = model_for(server, concurrency=1)
        assert [reply.text for reply in model.answer(questions(*"abc"))] == ["Yes"] * 3
        assert [asked.limit for asked in server.asked] == [16] * 5
        assert (model.temperature, model.repeatable) == (None, False)
        assert ["rejects a temperature" in message for message in caplog.messages] == [True]
        assert model.sampling["temperature"] is None
        with pytest.raises(ModelError, match="rejects this temperature"):
            ask(model_for(server, temperature=0.7))
