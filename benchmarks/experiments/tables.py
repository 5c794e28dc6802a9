"""The papers' tables in Markdown, from whatever has finished. Published figures are in brackets."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from experiments import plan, published
from experiments.measures import name_of_yardsticks
from experiments.plan import FOLDS, MOIF, NBA, OURS, Job, headline
from experiments.store import Result
from pineugode.data.ngsim import METRES_PER_FOOT
from pineugode.names import MODELS

YARDSTICKS = ("constant velocity", "calibrated law", "codebook")
_GUESS, _BEST, _ERRORS = ("ade", "fde"), ("min_ade", "min_fde"), ("mse", "mae")


class Tables:
    def __init__(self, results: dict[str, Result]) -> None:
        self._results = results

    def all(self) -> dict[str, str]:
        tables = (
            *(self.platoons, self.crowds, self.times, self.physics_ablation, self.eth_ucy),
            *(self.short_horizon, self.other_sets, self.socialmoif_ablation, self.direction),
        )
        return {table.__name__: _markdown(table()) for table in tables}

    def values(self, jobs: Iterable[Job], keys: Sequence[str], part: str = "scores") -> list[float]:
        """The means over the jobs: NaN while any of them is missing."""
        parts = [self._result(job).get(part, {}) for job in jobs]
        return [fmean(part.get(key, math.nan) for part in parts) for key in keys]

    def platoons(self) -> list[list[str]]:
        rows = [["MSE (m²) / MAE (m)", "Clean", "Noisy", "I-80", "I-80's model on US-101"]]
        for model in (*YARDSTICKS[:2], *plan.PLATOON_MODELS):
            jobs, theirs = (
                [Job(model, data) for data in plan.PLATOON_SETS],
                published.PLATOONS.get(model),
            )
            cells = [
                _cell(self.values([job], _ERRORS), theirs and theirs[k])
                for k, job in enumerate(jobs)
            ]
            rows.append([model, *cells, _cell(self.values(jobs[-1:], _ERRORS, "us101"))])
        return rows

    def crowds(self) -> list[list[str]]:
        rows = [["MSE (m²) / MAE (m)", "Synthetic", "ETH", "UCY"]]
        for model in (*YARDSTICKS[:2], *MODELS[::-1]):
            theirs, cells = published.CROWDS.get(model), []
            for k, sets in enumerate((["social-force"], FOLDS[:2], FOLDS[2:])):
                ours = self.values([Job(model, data) for data in sets], _ERRORS)
                cells.append(_cell(ours, theirs and theirs[k]))
            rows.append([model, *cells])
        return rows

    def times(self) -> list[list[str]]:
        times = self._results.get("times", {"models": {}, "agents": "many"})
        scene = f"{times['agents']} people, guess / 20 samples (ms)"
        rows = [["", "Parameters", "Epoch (s)", "Test split (s)", scene]]
        for model, own in times["models"].items():
            theirs = published.TIMES.get(model, ())
            cells = _cell([own["epoch"]], theirs[:1]), _cell([own["test_split"]], theirs[1:])
            calls = f"{1e3 * own['guess']:.0f} / {1e3 * own['twenty']:.0f}"
            rows.append([model, f"{own['parameters']:,}", *cells, calls])
        return rows

    def physics_ablation(self) -> list[list[str]]:
        rows = [["Synthetic crowds", "MSE (m²) / MAE (m)"]]
        names = OURS, *plan.PHYSICS_ABLATION, "pi-lstm"
        for name, job in zip(names, plan.EXPERIMENTS["physics-ablation"], strict=True):
            rows.append([name, _cell(self.values([job], _ERRORS))])
        return rows

    def eth_ucy(self) -> list[list[str]]:
        rows = [["ADE / FDE (m)", "Steps", "Learning rate", "Single guess", "Best of 20"]]
        for model in (*YARDSTICKS[::2], *MODELS[::-1]):
            jobs, (k, *theirs) = (
                [Job(model, fold) for fold in FOLDS],
                published.ETH_UCY.get(model, [0]),
            )
            guess, best = self.values(jobs, _GUESS), self.values(jobs, _BEST)
            steps = fmean(self._result(job).get("steps", math.nan) for job in jobs)
            rate = self._result(jobs[0]).get("learning_rate", "")
            cells = (
                _cell(guess, theirs * (k == 1)),
                _cell(best * (not math.isclose(best[0], guess[0])), theirs * (k == 20)),
            )
            rows.append([model, "" if math.isnan(steps) else f"{steps:,.0f}", str(rate), *cells])
        return rows

    def short_horizon(self) -> list[list[str]]:
        rows = [["8+8", "Published", "Draws", "Clustered", "Codebook", "PI-NeuGODE", "NLL"]]
        for name, sets in [*((fold, [fold]) for fold in FOLDS), ("ETH/UCY mean", FOLDS)] + [
            (data + " (ft)" * (data in NBA), [data]) for data in plan.OTHER_SETS[:3]
        ]:
            jobs, keys = [headline(MOIF, data, "8+8") for data in sets], _best_keys(sets[0], "")
            theirs = [fmean(column) for column in zip(*map(published.MOIF.get, sets), strict=True)]
            cells = [
                self.values(jobs, keys, "drawn"),
                self.values(jobs, keys),
                self.values([Job("codebook", data, "8+8") for data in sets], keys),
                self.values([headline(OURS, data) for data in sets], keys, "first_8"),
            ]
            claim = " / ".join(f"{x:.2f}" for x in theirs[:2])
            rows.append([name, claim, *map(_cell, cells), _cell([self._nll(jobs)], theirs[2:])])
        return rows

    def other_sets(self) -> list[list[str]]:
        rows = [
            ["12 steps", "Codebook", "PI-NeuGODE", "Under the codebook", "SocialMOIF, clustered"]
        ]
        rows[0] += ["Its draws", "Its NLL"]
        units = [("sdd", "m"), ("sdd", "px"), *((data, "ft") for data in NBA), ("nuscenes", "m")]
        for data, unit in units:
            keys, moif = _best_keys(data, "_px" * (unit == "px")), [headline(MOIF, data)]
            codebook, ours = (
                self.values([job], keys) for job in (Job("codebook", data), headline(OURS, data))
            )
            gain = " / ".join(f"{1 - x / y:.1%}" for x, y in zip(ours, codebook, strict=True))
            theirs = published.MOIF[data] if data == "nuscenes" else ()
            rows.append(
                [
                    *(f"{data} ({unit})", _cell(codebook), _cell(ours), gain * ("nan" not in gain)),
                    *(
                        _cell(self.values(moif, keys)),
                        _cell(self.values(moif, keys, "drawn"), theirs[:2]),
                    ),
                    _cell([self._nll(moif)], theirs[2:]) * (unit != "px"),
                ]
            )
        folds = [Job(MOIF, fold) for fold in FOLDS]
        codebook, ours = (
            self.values([Job(x, fold) for fold in FOLDS], _BEST) for x in ("codebook", OURS)
        )
        cells = [self.values(folds, _BEST), self.values(folds, _BEST, "drawn"), [self._nll(folds)]]
        return [
            *rows,
            ["ETH/UCY mean (m), one budget", _cell(codebook), _cell(ours), "", *map(_cell, cells)],
        ]

    def socialmoif_ablation(self) -> list[list[str]]:
        rows = [["ADE / FDE (m) of 20 draws", "SDD, 8+8", "nuScenes"]]
        for row in plan.MOIF_ABLATION:
            theirs = published.MOIF_ABLATION.get(row)
            cells = [
                _cell(self.values([plan.moif_ablated(row, data)], _BEST), theirs and theirs[k])
                for k, data in enumerate(plan.ABLATION_SETS)
            ]
            rows.append([row, *cells])
        return rows

    def direction(self) -> list[list[str]]:
        rows = [
            [
                "ADE / FDE (ft), best of 20",
                "Weight",
                "Rebound",
                "With the term",
                "Score",
                "With the term",
            ]
        ]
        for model in plan.DIRECTED_MODELS:
            jobs = [plan.directed(model, data, is_on) for data in NBA for is_on in (False, True)]
            cells = [_cell(self.values([job], _best_keys(job.dataset, ""))) for job in jobs]
            rows.append([model, str(self._result(jobs[1]).get("direction", "")), *cells])
        return rows

    def _result(self, job: Job) -> Result:
        if job.model in YARDSTICKS:
            return self._results.get(name_of_yardsticks(job), {}).get(job.model, {})
        return self._results.get(job.name, {})

    def _nll(self, jobs: list[Job]) -> float:
        """A density per square foot is smaller than one per square metre."""
        to_feet = -2 * math.log(METRES_PER_FOOT) * (jobs[0].dataset in NBA)
        return fmean(self._result(job).get("nll", math.nan) for job in jobs) + to_feet


def _best_keys(dataset: str, suffix: str) -> list[str]:
    return [key + ("_ft" if dataset in NBA else suffix) for key in _BEST]


def _cell(ours: Sequence[float], theirs: Sequence[float] | None = None) -> str:
    shown = " / ".join(
        format(x, "#.3g" if abs(x) < 1 else ".2f") for x in ours if not math.isnan(x)
    )
    return shown + (f" ({' / '.join(f'{x:.2f}' for x in theirs)})" if theirs else "")


def _markdown(rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
