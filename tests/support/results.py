"""Results made directly, as a third party's benchmark might give them, and their figures."""

from sightcheck.core.result import Estimate, Outcome, Result, Run, Scale


def outcome(key, **given):
    blank = dict.fromkeys(("parsed", "correct", "truth", "finish", "error", "medium"))
    empty = {"slices": {}, "counts": {}, "detail": {}, "question": ""}
    usual = {"id": key, "cluster": key, "status": "ok", "response": "An answer."}
    return Outcome(**{**blank, **empty, **usual, **given})


def run_of(*items, name="model", benchmark="theirs", metric="score", **given):
    usual = {
        "protocol": "sightcheck",
        "signature": benchmark,
        "complete": True,
        "counts": {"items": len(items)},
        "metrics": {metric: Estimate(50, 40, 60)},
        "scales": {metric: Scale(0, 100, "higher")},
        "edition": "",
        "notes": [],
        "warnings": [],
        **{part: {} for part in ("slices", "skipped", "scoring", "options", "tables", "usage")},
    }
    return Run(name, {}, {benchmark: Result(benchmark, items=items, **usual | given)})


def values(result):
    return {name: found.value for name, found in result.metrics.items()}
