import pytest

from sightcheck.core.error_text import is_error_text

ERRORS = [
    "Error: CUDA out of memory",
    "Error: the request timed out.",
    "error: 'NoneType' object has no attribute 'size'",
    "Error: No such file or directory: 'dog.jpg'",
    "Error",
    "[ERROR]",
    "[Error] list index out of range",
    "<error>the worker died</error>",
    "**Error:** cannot identify image file",
    "API_ERROR",
    "$ERROR$",
    "ERROR: could not be written",
    "2026-03-01 12:00:07,113 - ERROR: worker 3 died",
    "Error code: 429 - {'message': 'Slow down'}",
    "Error generating response: 'choices'",
    "Error processing image 000000391895.jpg: truncated",
    "Error processing image /data/val2014/dog.jpg: truncated",
    "Error in generation: shapes do not match",
    "An error occurred while processing your request.",
    "An unexpected error has occurred: boom",
    "Sorry, something went wrong. Please try again.",
    "Exception: 'choices'",
    "Exception occurred: index 3 is out of bounds",
    "Failed",
    "Failed to obtain answer via API.",
    "Failed to generate a caption",
    "Failed after 5 retries",
    "Generation failed.",
    "Request failed with status code 500",
    "Timeout",
    "Request timed out.",
    "Connection error.",
    "Connection reset by peer",
    "No response",
    "No response from the model.",
    "Rate limit reached for gpt-4o in organization org-1 on tokens per min. Please wait.",
    "Rate limit exceeded",
    "You exceeded your current quota, please check your plan.",
    "The model is overloaded. Please try again later.",
    "Incorrect API key provided: sk-...",
    "Max retries exceeded with url: /v1/chat/completions",
    "429 Too Many Requests",
    "429 RESOURCE_EXHAUSTED. {'code': 429}",
    "HTTP 503 Service Unavailable",
    "500 Server Error: Internal Server Error for url: http://localhost/v1",
    "CUDA out of memory. Tried to allocate 2.00 GiB",
    "CUDA error: device-side assert triggered",
    "OOM",
    "RuntimeError: expected scalar type Half",
    "openai.RateLimitError: slow down",
    "requests.exceptions.ReadTimeout: no bytes came",
    "KeyError('choices')",
    "<class 'torch.OutOfMemoryError'>",
    "[Errno 111] Connection refused",
    "HTTPConnectionPool(host='localhost', port=8000): Read timed out.",
    'Traceback (most recent call last):\n  File "screen.py", line 3\nValueError: no',
    '{"error": {"message": "No capacity", "type": "server_error"}}',
    "{'error': 'model not found'}",
    '[{"error": {"code": 400}}]',
    '{"object": "error", "message": "too long", "code": 400}',
    '{"detail": "Internal Server Error"}',
    "<html><head><title>502 Bad Gateway</title></head></html>",
    "请求超时，请稍后重试",
]
ANSWERS = [
    "Error messages fill a laptop's screen.",
    "Error 404 is displayed on a monitor beside a cup.",
    '"Error: disk full" is written on the laptop.',
    "ERROR: 404 is printed on his shirt.",
    "An error message on a computer.",
    "Error bars mark each point of the chart.",
    "Error. The answer is B.",
    "Terror shows on his face.",
    "Exceptionally tall giraffes stand by a tree.",
    "Exception: the cat is awake, and the dogs sleep.",
    "Failed to catch the frisbee, a dog lies on the grass.",
    "Failure to yield sign at a crossing.",
    "Timeout during a basketball game.",
    "Timeout. The players gather around their coach.",
    "Time out, says the referee.",
    "Service unavailable sign on a door.",
    "Overloaded truck on a road.",
    "The server failed to return the tennis ball.",
    "The image is unavailable to me, so I cannot say.",
    "He is exhausted.",
    "Exhausted, a man sleeps on a bench.",
    "No, there is no error in the image.",
    "No",
    "None",
    "500",
    "错误",
    '{"answer": "yes", "error": null}',
    '{"answer": "no", "errors": []}',
    '{"A": "He is upset since the call failed."}',
    "Exhausted.",
    "The image is unavailable.",
    "The image failed to load. Could you upload it again?",
    "",
]


@pytest.mark.parametrize("text", ERRORS)
def test_an_error_message(text):
    assert is_error_text(text, "Describe this image in detail.")


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_that_only_looks_like_one(text):
    assert not is_error_text(text)


@pytest.mark.parametrize(
    ("asked", "is_failure"),
    [
        ("What error does the terminal show?", False),
        ("Read the text in this screenshot.", False),
        ("Transcribe the image.", False),
        ("What is the output of this code?", False),
        ("It ends with:\nA. 3\nB. ValueError: bad value\nAnswer with a letter.", False),
        ("Is there a screen in the image?", True),
        ("What colour is the sign?", True),
    ],
)
def test_a_question_may_call_for_one(asked, is_failure):
    assert is_error_text("ValueError: bad value", asked) == is_failure


def test_an_answer_may_use_the_question_s_own_word():
    asked = "Is there an error in the code?"
    assert not is_error_text("There is an error in the code.", asked)
    assert is_error_text("Error: CUDA out of memory", asked)
