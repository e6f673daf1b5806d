"""How often the intervals hold the true value, and how often `compare` raises a false alarm.

Usage: simulate_coverage.py [TRIALS]

Each simulated image has a difficulty that all its questions share, so the data is clustered.
The answers go through `sightcheck.score` and `sightcheck.compare` like anyone's. The true value
of a metric is its value on all the trials' answers together.
"""

import sys
from collections import Counter

import numpy as np

import sightcheck
from sightcheck.benchmarks.mme.tasks import TASKS

THINGS = ("dog", "cat", "bus", "kite", "pizza", "bench")


def said(label, right):
    return label if right else {"yes": "no", "no": "yes"}[label]


def pope(chance, ease):
    """Three splits that share their yes questions and those answers, as POPE's do."""
    for image, rate in enumerate(ease):
        seen = chance.random(3) < rate
        for split in ("random", "popular", "adversarial"):
            for n, right in enumerate([*seen, *(chance.random(3) < rate)]):
                label = "yes" if n < 3 else "no"
                row = {"id": 6 * image + n, "image": f"{image}.jpg", "split": split}
                yield row | {"label": label, "response": said(label, right)}


def chair(chance, ease):
    for image, rate in enumerate(ease):
        true = chance.random(1 + chance.poisson(6)) < rate
        caption = " ".join(f"A {THINGS[n % 3 + 3 * (not t)]}." for n, t in enumerate(true))
        yield {"image": image, "objects": THINGS[:3], "caption": caption}


def mme(chance, ease):
    tasks = [task for task, questions in TASKS.items() for _ in range(questions // 2)]
    for image, (task, rate) in enumerate(zip(tasks, ease, strict=True)):
        for label in ("yes", "no"):
            row = {"image": f"{image}.jpg", "category": task, "question": f"{label}?"}
            yield row | {"label": label, "response": said(label, chance.random() < rate)}


# The benchmark, its metric, its answers, and how many images it has.
STUDIES = (
    ("pope", "f1", pope, 100),
    ("chair", "chair_i", chair, 200),
    ("mme", "total", mme, sum(TASKS.values()) // 2),
)


def true_value(metric, estimates, counts):
    """The metric worked out afresh from the counts of every trial."""
    if metric == "total":  # a sum of means, so its mean over trials is its true value
        return np.mean([estimate.value for estimate in estimates])
    if metric == "f1":
        return 2 * counts["tp"] / (2 * counts["tp"] + counts["fp"] + counts["fn"])
    return 100 * counts["false_mentions"] / counts["mentions"]


def simulate(benchmark, metric, answers, images, trials):
    """The share of intervals that hold the true value, and of equal models called different."""
    chance = np.random.default_rng(0)
    estimates, counts, alarms = [], Counter(), 0
    for trial in range(trials):
        ease = chance.beta(4, 1, images)
        pair = [sightcheck.score(benchmark, answers(chance, ease), seed=trial) for _ in range(2)]
        alarms += sightcheck.compare(*pair, seed=trial)[0].metrics[metric].p < 0.05
        for item in pair[0].items:
            counts.update(item.counts)
        estimates.append(pair[0].metrics[metric])
    truth = true_value(metric, estimates, counts)
    held = sum(estimate.low <= truth <= estimate.high for estimate in estimates)
    return held / trials, alarms / trials


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for study in STUDIES:
        coverage, alarms = simulate(*study, trials)
        print(f"{study[0]} {study[1]}: coverage {coverage:.1%}, false alarms {alarms:.1%}")
