import json
from xml.etree import ElementTree

import numpy as np
import papers
import pytest
import torch
from experiments import measures, plan, report, us101
from experiments.plan import Job
from experiments.store import Store
from experiments.tables import Tables
from experiments.training import Runner
from scipy.stats import gaussian_kde

from pineugode.data import open_dataset
from pineugode.evaluation.chunks import chunks
from pineugode.training.forms import form_of

JOBS = [job for jobs in plan.EXPERIMENTS.values() for job in jobs]


def test_jobs_of_one_name_are_one_job_and_all_can_be_set_up():
    named = {job.name: job for job in JOBS}
    for job in JOBS:
        assert named[job.name] == job
        form_of(open_dataset(job.dataset, protocol=job.protocol), job.model, **job.options)
        assert all(trial.is_trial for setting in job.tuned for trial in job.trials(setting))


def test_the_docs_show_the_committed_results():
    runs = json.loads((papers.ROOT / "benchmarks/results" / report.RESULTS).read_bytes())["runs"]
    assert {job.name for job in JOBS} <= runs.keys()
    page = (papers.ROOT / "docs/papers.md").read_text("utf-8")
    for name, table in Tables(runs).all().items():
        assert f"<!-- {name} -->\n\n{table}\n" in page


def test_a_run_takes_the_rate_that_validated_best_and_is_not_repeated(
    made_up_eth_ucy, tmp_path, monkeypatch
):
    monkeypatch.setenv("PINEUGODE_DATA", str(made_up_eth_ucy))
    store, job = Store(tmp_path / "runs"), Job("social-stgcnn", "eth-ucy/eth")
    for trial, error in zip(job.trials("learning_rate"), (3, 2, 1), strict=True):
        store.once(trial.name, lambda error=error: {"scores": {"min_ade": error, "mse": -error}})
    try:
        result = Runner(store, 0.1).result(job)
    finally:
        measures.dataset.cache_clear(), measures.test_windows.cache_clear()
    assert result["learning_rate"] == plan.CHOICES["learning_rate"][-1]
    assert result["scores"]["agents"] == 3 * 29
    monkeypatch.delenv("PINEUGODE_DATA")
    assert Runner(store, 0.1).result(job) == result
    report.write(store, 0.1)
    assert job.name in json.loads((store.folder / report.RESULTS).read_bytes())["runs"]


def test_the_nll_is_scipys_on_the_models_own_draws(made_up_eth_ucy, monkeypatch):
    source = open_dataset("eth-ucy/eth", made_up_eth_ucy, protocol="8+8")
    torch.manual_seed(0)
    model, windows = (
        form_of(source, "socialmoif").new_model(source),
        source.windows("test").thinned(1),
    )
    model.scales *= 10
    (chunk,) = chunks(windows)
    draws = model.predict(chunk.batch, 2000).positions.detach().numpy()
    expected = [
        min(20, -gaussian_kde(draws[:, agent, step].T).logpdf(chunk.truth[agent, step])[0])
        for agent, step in np.ndindex(3, 8)
    ]
    assert measures.mean_nll(model, windows, "cpu") == pytest.approx(np.mean(expected), abs=0.3)


def test_no_us101_platoon_spans_the_car_without_a_track():
    def point(x, y):
        return f"<point><x>{x}</x><y>{y}</y></point>"

    def state(tag, x, step):
        return (
            f"<{tag}><position>{point(x, 0)}</position><time><exact>{step}</exact></time></{tag}>"
        )

    def car(x):
        shape = "<shape><rectangle><length>4</length></rectangle></shape>"
        path = f"{state('initialState', x, 0)}<trajectory>{state('state', x + 1, 1)}</trajectory>"
        return f"<dynamicObstacle>{shape}{path}</dynamicObstacle>"

    bounds = (
        f"<{side}Bound>{point(0, y)}{point(99, y)}</{side}Bound>"
        for side, y in (("left", 2), ("right", -2))
    )
    ego = f"<planningProblem>{state('initialState', 30, 0)}</planningProblem>"
    scene = f"<s><lanelet id='1'>{''.join(bounds)}</lanelet>{car(10)}{car(50)}{ego}</s>"
    (lane,) = us101.lanes_of(ElementTree.fromstring(scene))
    assert lane.agent.tolist() == [0, 0, 1, 2, 2]
    assert lane.position[:, 0].tolist() == [52, 53, 30, 12, 13]
