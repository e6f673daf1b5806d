"""Which models can share a prefix and a batch without any change to their answers."""

from sightcheck.models.hf.drafts import Draft
from sightcheck.models.hf.runner import Runner

# An architecture is listed only if the tests show that sharing leaves its answers unchanged.
LANGUAGE_MODELS = frozenset({"gemma3_text", "llama", "mistral", "qwen2", "qwen3"})
VISION_MODELS = frozenset(
    {
        "gemma3",
        "idefics3",
        "internvl",
        "llava",
        "llava_next",
        "llava_onevision",
        "qwen2_5_vl",
        "qwen2_vl",
        "qwen3_vl",
        "smolvlm",
    }
)


def obstacle_in_model(runner: Runner) -> str | None:
    kind, text = runner.model.config.model_type, runner.text_config
    if kind.startswith("instructblip"):
        return "its Q-Former reads the question, which leaves no prefix to share"
    if kind not in VISION_MODELS | LANGUAGE_MODELS or runner.model.is_remote_code():
        return f"sharing a prefix has not been shown to be exact for {kind} models"
    if text.model_type not in {*LANGUAGE_MODELS, f"{kind}_text"}:
        return f"sharing a prefix has not been shown to be exact for {text.model_type} models"
    if "longrope" in str(text.rope_parameters):
        return "its rotary positions depend on the length of the whole batch"
    if getattr(text, "use_bidirectional_attention", False):
        return "its prefix attends to the question"
    return None


def obstacle_in_draft(runner: Runner, draft: Draft) -> str | None:
    text = runner.text_config
    # Up to that length, dynamic scaling does nothing.
    if "dynamic" in str(text.rope_parameters) and draft.most_tokens >= text.max_position_embeddings:
        return (
            f"past {text.max_position_embeddings:,} tokens its rotary positions depend on the "
            "length of the whole batch"
        )
    return draft.decoding.obstacle
