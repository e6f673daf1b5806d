"""Runs inside lmms-eval's environment: reads job.json and writes result.json, both in place."""

import json
from pathlib import Path
from time import perf_counter

from lmms_eval.evaluator import simple_evaluate
from lmms_eval.models.chat.huggingface import Huggingface
from lmms_eval.tasks import TaskManager

TASK = """
task: local_pope
dataset_path: json
dataset_kwargs: {{data_files: {{test: rows.jsonl}}}}
test_split: test
output_type: generate_until
doc_to_visual: !function pictures.of
doc_to_text: prompt
doc_to_target: id
generation_kwargs: {{max_new_tokens: {max_new_tokens}, temperature: 0, do_sample: false}}
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""
PICTURES = """
from PIL import Image

def of(row):
    return [Image.open(row["file"]).convert("RGB")]
"""


class Timed(Huggingface):
    seconds = 0.0

    def generate_until(self, requests):
        start = perf_counter()
        results = super().generate_until(requests)
        self.seconds += perf_counter() - start
        return results


def main() -> None:
    job = json.loads(Path("job.json").read_text())
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, job["rows"])))
    Path("task.yaml").write_text(TASK.format(**job))
    Path("pictures.py").write_text(PICTURES)
    model = Timed(job["model"], device="cpu", device_map="cpu")
    model.processor.image_processor.do_image_splitting = job["tiling"]
    tasks = TaskManager(include_path=str(Path.cwd()), include_defaults=False)
    results = simple_evaluate(model, tasks=["local_pope"], task_manager=tasks, predict_only=True)
    answers = {
        sample["target"]: sample["filtered_resps"][0].strip()
        for sample in results["samples"]["local_pope"]
    }
    Path("result.json").write_text(json.dumps({"seconds": model.seconds, "answers": answers}))


if __name__ == "__main__":
    main()
