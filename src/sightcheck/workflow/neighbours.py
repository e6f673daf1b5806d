"""Whether the results that a run leaves in its folder are still of the model that it asks."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sightcheck.core.benchmark import Item
from sightcheck.core.media import ImageFile
from sightcheck.engine.log import logged_answers
from sightcheck.engine.plan import Planner
from sightcheck.engine.recheck import a_few, still_agrees
from sightcheck.engine.tasks import Task
from sightcheck.files import folder, journal
from sightcheck.workflow.jobs import Job


def neighbours_agree(job: Job) -> bool:
    """Asks a few stored questions of each benchmark that is not run again."""
    assert job.planner is not None
    for name, held in folder.holdings(job.condition.folder).items():
        place, limit = job.condition.folder / name, held.settings.get("max_new_tokens")
        if name in job.tasks or limit is None:
            continue
        logged = dict(logged_answers(place))
        keys = a_few({key: ("", answer.text) for key, answer in logged.items()})
        if tasks := list(_repeated(place, set(keys), job.planner, limit)):
            with closing(job.sampler()) as sampler:
                if not still_agrees(job.answerer(), tasks, logged, sampler, fixed_limit=False):
                    return False
    return True


def _repeated(place: Path, keys: set[str], planner: Planner, limit: int) -> Iterator[Task]:
    """The logged requests with these keys, as far as the log tells enough to make them again."""
    rows = {
        row["key"]: row for row in journal.read(place / folder.ANSWERS) if row.get("key") in keys
    }
    for key, row in rows.items():
        name, prompt = str(row.get("id")), str(row.get("prompt"))
        image = ImageFile(Path(row["image"])) if "image" in row else None
        call = planner.call(name, prompt, image, limit)
        if call.request.key == key:
            yield Task(Item(name, name, prompt, prompt, None, image), key, [call])
