import sys
from pathlib import Path

# The benchmarks are scripts, which find their modules beside them.
sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
