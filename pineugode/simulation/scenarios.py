"""The one call that runs every scenario."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pineugode.data.platoons import CAR_LENGTH
from pineugode.simulation import limits
from pineugode.simulation.crowd import in_scene
from pineugode.simulation.diagram import judge
from pineugode.simulation.drivers import Drivers
from pineugode.simulation.laws import AnyLaw, agents_of
from pineugode.simulation.leaders import Recording
from pineugode.simulation.platoon import behind_leader
from pineugode.simulation.result import Simulation
from pineugode.simulation.ring import on_ring
from pineugode.simulation.scenes import AnyScene

SCENARIOS: dict[str, Callable[..., Simulation]] = {
    "leader": behind_leader,
    "ring": on_ring,
    "scene": in_scene,
}


def simulate(
    law: AnyLaw,
    scenario: str | None = None,
    *,
    constants: Mapping[str, float] | None = None,
    use_law: bool = False,
    duration: float | None = None,
    step: float | None = None,
    every: float | None = None,
    cars: int | None = None,
    car_length: float | None = None,
    speed: float | None = None,
    top_speed: float | None = None,
    leader: Recording | None = None,
    gap: float | None = None,
    ring_length: float | None = None,
    disturbance: float | None = None,
    scene: AnyScene | None = None,
) -> Simulation:
    """Roll out a law or a trained model. Units are metres and seconds.

    docs/simulation.md gives the defaults, which depend on the scenario, and the report's keys.

    Args:
        law: "idm", "social-force", a formula's text, a run's folder, or a law's JSON file or its
            folder; or a `Formula`, a `Law`, a model, or a dict like that file.
        scenario: "leader" or "ring" for cars, and "scene" for walkers. By default the law and the
            other arguments decide.
        constants: New values for the law's named constants.
        use_law: Roll out a model's law in place of its network.
        duration: How long to simulate.
        step: The solver's step.
        every: The time between the samples that are kept, rounded to whole steps.
        cars: How many follow the leader, or drive on the ring.
        car_length: Of every car.
        speed: At the start, which is also the built-in leader's cruising speed.
        top_speed: The highest speed in the fundamental diagram and the assessment.
        leader: A CSV file, DataFrame or dict with "time", and "speed" or "position".
        gap: Between the followers' bumpers at the start.
        ring_length: Once around the ring.
        disturbance: How much slower the ring's first car starts.
        scene: A JSON file or a dict, with "walkers" and "walls".
    """
    given = {
        "duration": duration,
        "step": step,
        "every": every,
        "cars": cars,
        "car_length": car_length,
        "speed": speed,
        "top_speed": top_speed,
        "leader": leader,
        "gap": gap,
        "ring_length": ring_length,
        "disturbance": disturbance,
        "scene": scene,
    }
    options = {name: _checked(name, value) for name, value in given.items() if value is not None}
    if scenario is not None and scenario not in SCENARIOS:
        raise ValueError(f"unknown scenario {scenario!r}; choose from {', '.join(SCENARIOS)}")
    wants_scene = scenario == "scene" or scene is not None
    agents = agents_of(law, constants or {}, use_law, options.pop("step", None), wants_scene)

    if isinstance(agents, Drivers):
        is_ring = ring_length is not None or disturbance is not None
        scenario = scenario or ("ring" if is_ring else "leader")
        agents = replace(agents, top_speed=options.pop("top_speed", agents.top_speed))
        _expect_fitting(scenario, "cars", ("leader", "ring"), options)
        judged = judge(agents, options.setdefault("car_length", CAR_LENGTH))
        result = SCENARIOS[scenario](agents, judged, **options)
        notes = [*agents.notes, *result.report["notes"]]
    else:
        scenario = scenario or "scene"
        _expect_fitting(scenario, "walkers", ("scene",), options)
        judged, result = {}, in_scene(agents, **options)
        notes = result.report["notes"]
    report = {"scenario": scenario, "law": agents.description, **result.report, **judged}
    return replace(result, report={**report, "notes": notes})


def _checked(name: str, value: Any) -> Any:
    if name not in limits.RANGES:
        return value
    number = limits.checked(name, value)
    if name == "cars" and not number.is_integer():
        raise ValueError(f"cars must be a whole number, not {value}")
    return int(number) if name == "cars" else number


def _expect_fitting(
    scenario: str, agents: str, choices: tuple[str, ...], options: Mapping[str, Any]
) -> None:
    if scenario not in choices:
        raise ValueError(f"this law is for {agents}: choose the scenario {' or '.join(choices)}")
    taken = inspect.signature(SCENARIOS[scenario]).parameters
    if stray := [name for name in options if name not in taken]:
        raise ValueError(f"{stray[0]} has no meaning for {agents} in the {scenario} scenario")
