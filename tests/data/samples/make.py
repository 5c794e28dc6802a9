"""Writes this folder's samples with the real programs: pip install eclipse-sumo jupedsim."""

import re
import subprocess
import tempfile
from pathlib import Path

import jupedsim as jps

HERE = Path(__file__).parent
ROUTES = """<routes>
  <vType id="car" sigma="0"/>
  <vehicle id="lead" type="car" depart="0" departPos="60" departSpeed="10">
    <route edges="A0B0"/>
  </vehicle>
  <vehicle id="007" type="car" depart="0" departPos="30" departSpeed="10">
    <route edges="A0B0"/>
  </vehicle>
  <person id="lead" depart="0"><walk edges="B0A0"/></person>
</routes>"""


def sumo():
    grid = "--grid --grid.x-number 2 --grid.y-number 1 --grid.length 300 --sidewalks.guess -o n.xml"
    run = "-n n.xml -r r.xml --step-length 0.5 --end 6 --fcd-output.max-leader-distance 100"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "r.xml").write_text(ROUTES)
        for command in (f"netgenerate {grid}", f"sumo {run} --fcd-output fcd.xml"):
            subprocess.run(command.split(), cwd=folder, check=True)
        text = Path(folder, "fcd.xml").read_text()
    (HERE / "sumo_fcd.xml").write_text(re.sub(r"generated on \S+", "generated", text))


def jupedsim():
    (path := HERE / "jupedsim.sqlite").unlink(missing_ok=True)
    writer = jps.SqliteTrajectoryWriter(output_file=path, every_nth_frame=20)
    room = [(0, 0), (12, 0), (12, 4), (0, 4)]
    run = jps.Simulation(
        model=jps.CollisionFreeSpeedModel(), geometry=room, trajectory_writer=writer
    )
    stage = run.add_exit_stage([(11, 1), (12, 1), (12, 3), (11, 3)])
    way = {"journey_id": run.add_journey(jps.JourneyDescription([stage])), "stage_id": stage}
    for start in ((1, 2), (5, 2)):
        run.add_agent(jps.CollisionFreeSpeedModelAgentParameters(position=start, **way))
    run.iterate(400)
    writer.close()


if __name__ == "__main__":
    sumo()
    jupedsim()
