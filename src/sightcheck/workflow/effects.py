"""Refuses a setting that acts on no condition and no benchmark of a run."""

from collections.abc import Iterator, Sequence

from sightcheck.core.errors import SightcheckError
from sightcheck.engine.clips import VideoOptions
from sightcheck.workflow.choices import is_served
from sightcheck.workflow.jobs import Job, has_clips

_VIDEO_FLAGS = {
    "frames": "--frames",
    "fps": "--fps",
    "sound": "--no-sound",
    "timeout": "--decode-timeout",
}


def refuse_idle_settings(jobs: Sequence[Job]) -> None:
    uses = [use for job in jobs for use in _uses(job)]
    acting = {setting for setting, acts, _ in uses if acts}
    for setting, _, why in uses:
        if setting not in acting:
            raise SightcheckError(f"{setting} has no effect, since {why}. Leave it out.")


def _uses(job: Job) -> Iterator[tuple[str, bool, str]]:
    """Each setting that the job has, whether it acts there, and what keeps it from acting."""
    model, condition = job.opened, job.condition
    spec, answering = condition.spec, condition.answering
    tasks = [task for listed in job.tasks.values() for task in listed]
    requests = [call.request for task in tasks for call in task.calls]
    ways = {request.answer_by for request in requests}
    if answering.answer_by != "generate":
        shaped = ways != {"generate"} or any(task.compound for task in tasks)
        yield "--answer-by", shaped, "every question is answered freely"
    if answering.confidence:
        weighed = "likelihood" in ways or any(request.confidence for request in requests)
        why = "it needs closed questions, and --answer-by likelihood for those with several parts"
        yield "--confidence", weighed, why
    if model.temperature:
        draws = ways != {"likelihood"} or spec.decoder is not None
        yield "Sampling", draws, "--answer-by likelihood takes the likeliest answer"
    if condition.seed is not None:
        yield "--seeds", job.samples, "no model samples: each seed would be a copy"
    if answering.max_new_tokens:
        yield "--max-new-tokens", model.takes_limit, f"{spec} has no parameter max_new_tokens"
    if spec.base_url:
        yield "--base-url", is_served(spec), f"{spec} is not behind a server"
    if spec.concurrency:
        served = is_served(spec) or is_served(condition.scoring.judge)
        yield "--concurrency", served, "no model and no judge is behind a server"
    if answering.annotations:
        masks = condition.control.startswith("masked")
        yield "--annotations", masks, "only --control masked and masked-box use it"
    clips, video = has_clips(job.loaded.values()), answering.video
    for name, flag in _VIDEO_FLAGS.items():
        if getattr(video, name) != getattr(VideoOptions(), name):
            yield flag, clips, "no benchmark has clips"
    if video.transcriber:
        why = f"{spec} takes the sound itself" if clips else "no benchmark has clips"
        yield "--transcriber", clips and "sound" not in model.takes, why
