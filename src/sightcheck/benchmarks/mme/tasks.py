"""MME's tasks."""

from sightcheck.files.rows import column

# Each task, and how many questions the release has for it.
PERCEPTION = {
    "existence": 60,
    "count": 60,
    "position": 60,
    "color": 60,
    "posters": 294,
    "celebrity": 340,
    "scene": 400,
    "landmark": 400,
    "artwork": 400,
    "OCR": 40,
}
COGNITION = {
    "commonsense_reasoning": 140,
    "numerical_calculation": 40,
    "text_translation": 40,
    "code_reasoning": 40,
}
TASKS = PERCEPTION | COGNITION

_TASK_NAMES = {column(task): task for task in TASKS}


def task_named(name: str) -> str | None:
    """The task that a name stands for, in any letter case and spacing."""
    return _TASK_NAMES.get(column(name))
