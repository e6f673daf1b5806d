"""MME's tasks, each with the number of questions that the release has for it."""

from sightcheck.files.rows import column

HALLUCINATION = dict.fromkeys(("existence", "count", "position", "color"), 60)
PERCEPTION = HALLUCINATION | {"posters": 294, "celebrity": 340}
PERCEPTION |= {"scene": 400, "landmark": 400, "artwork": 400, "OCR": 40}
COGNITION = {"commonsense_reasoning": 140}
COGNITION |= dict.fromkeys(("numerical_calculation", "text_translation", "code_reasoning"), 40)
TASKS = PERCEPTION | COGNITION
SUMS = {"total": TASKS, "perception": PERCEPTION, "cognition": COGNITION}
SUMS["hallucination"] = HALLUCINATION

_TASK_NAMES = {column(task): task for task in TASKS}


def task_named(name: str) -> str | None:
    """The task that a name stands for, in any letter case and spacing."""
    return _TASK_NAMES.get(column(name))
