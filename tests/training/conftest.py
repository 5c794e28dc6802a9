import pytest

from tests.stepping import write_platoons


@pytest.fixture(scope="session")
def cars(tmp_path_factory):
    """A small file, whose law the search finds at once, and prefers to IDM."""

    def law(s, v, dv):
        return 0.08 * (s - 8 - 1.5 * v) - 0.6 * dv

    path = tmp_path_factory.mktemp("cars") / "cars.csv"
    return write_platoons(path, law, platoons=6, seconds=20, noise=0.02, substeps=2)
