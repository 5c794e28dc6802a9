"""JuPedSim's own social force model on the large crowd: a point of reference, not a peer."""

import jupedsim
import numpy as np
import shapely

from solvers.peers.runner import Runner, Task

# It needs steps of 0.01 s to be stable, and is charged only for as many steps as we take.
STEP, TIMED_STEPS = 0.01, 2


def runner(task: Task) -> Runner:
    """Open ground and one exit: with the walls, its route finding would be all that is timed."""
    position = task.workload.inputs["state"].detach().cpu().numpy()[:, :2].astype(float)
    edge = np.abs(position).max() + 40
    simulation = jupedsim.Simulation(
        model=jupedsim.SocialForceModel(), geometry=shapely.box(-edge, -edge, edge, edge), dt=STEP
    )
    stage = simulation.add_exit_stage(shapely.box(edge - 2, -edge, edge, edge))
    journey = simulation.add_journey(jupedsim.JourneyDescription([stage]))
    for x, y in position:
        simulation.add_agent(
            jupedsim.SocialForceModelAgentParameters(
                position=(x, y), orientation=(1, 0), journey_id=journey, stage_id=stage
            )
        )
    scale = task.workload.steps / TIMED_STEPS
    return Runner(lambda: simulation.iterate(TIMED_STEPS), None, scale=scale)
