"""One job: its settings from trials, its steps from the budget, its training and its scores."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from experiments import measures
from experiments.plan import FOLDS, PACED_FOLD, Job
from experiments.scarce import Scarce
from experiments.store import Result, Store
from pineugode.data import Dataset
from pineugode.models import disk, storage
from pineugode.training.forms import form_of
from pineugode.training.records import RECORD
from pineugode.training.runs import trained
from pineugode.training.stepping import Stepper

# The last state is kept. In so short a run, a few windows would prefer an earlier one by chance.
_CHECKS = {"validations": 1, "validation_windows": 150}
_TIMED_SHARE = 0.1  # of a budget, to learn how long a step takes


@dataclass(frozen=True)
class Runner:
    """`seconds` is one budget, on one core. With None, every model has its paper's preset."""

    store: Store
    seconds: float | None
    device: str = "cpu"

    def result(self, job: Job) -> Result:
        if not job.is_trial:
            self.store.once(measures.name_of_yardsticks(job), lambda: measures.yardsticks(job))
        return self.store.once(job.name, lambda: self._run(job))

    def _run(self, job: Job) -> Result:
        whole = measures.dataset(job.dataset, job.protocol)
        source = whole if job.share == 1 else Scarce(whole, job.share, seed=0)
        form = form_of(source, job.model, device=self.device, **self._settings(job, whole))
        folder = self.store.folder / job.name
        if not (folder / RECORD).exists():
            disk.write_together(folder, trained(source, form).files())
        record, model = disk.read_json(folder / RECORD, 1), storage.load(folder)
        kept = ("steps", "batch", "learning_rate", "direction", "searches")
        return {
            **{key: record["settings"][key] for key in kept},
            "seconds": record["seconds"],
            "training_windows": len(source.windows("train")),
            "law": record["law"] and record["law"]["formula"],
            **measures.scores(job, model.to(self.device), self.device),
        }

    def _settings(self, job: Job, source: Dataset) -> dict[str, Any]:
        if self.seconds is None:
            directed = {"direction": 1.0} if "direction" in job.tuned else {}
            return {"preset": "paper", **directed, **job.options}
        # On recorded crowds the search keeps the social force, and takes longer than the training.
        searches = not (job.is_trial or (source.kind == "crowd" and source.is_recorded))
        steps = round(job.budgets * self.seconds / self._step_seconds(job))
        fixed = {"steps": max(1, steps), "searches": int(searches), "engine": "operon", **_CHECKS}
        return fixed | {setting: self._best(job, setting) for setting in job.tuned} | job.options

    def _best(self, job: Job, setting: str) -> float:
        def error(trial: Job) -> float:
            return self.result(trial)["scores"][trial.measure]

        return min(job.trials(setting), key=error).options[setting]

    def _step_seconds(self, job: Job) -> float:
        """With default options, so that an ablation's rows take as many steps. So do the folds."""
        plain = Job(job.model, PACED_FOLD if job.dataset in FOLDS else job.dataset, job.protocol)

        def timed() -> Result:
            assert self.seconds
            source = measures.dataset(plain.dataset, plain.protocol)
            form = form_of(source, job.model, device=self.device)
            stepper = Stepper(form.new_model(source), source.windows("train"), form.settings)
            # The process's own time, which other work on the machine does not take away.
            return {
                "seconds": step_seconds(stepper, self.seconds * _TIMED_SHARE, time.process_time)
            }

        with torch.random.fork_rng(devices=[]):
            return self.store.once(f"pace_{plain.name}", timed)["seconds"]


def step_seconds(stepper: Stepper, at_least: float, clock: Callable[[], float]) -> float:
    """The mean over whole rounds of the physics loss, late in a run and after one to warm up."""
    settings = stepper.settings

    def take_round() -> None:
        for step in range(settings.physics_every):
            stepper.take(settings.steps - step)

    take_round()
    started, rounds = clock(), 0
    while not rounds or clock() - started < at_least:
        take_round()
        rounds += 1
    return (clock() - started) / (rounds * settings.physics_every)
