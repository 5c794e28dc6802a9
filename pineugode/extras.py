"""Optional packages, and the line that installs those that are missing."""

from importlib.util import find_spec

# The modules that each extra of pyproject.toml brings.
MODULES = {
    "fetch": ("pooch",),
    "ode": ("torchdiffeq",),
    "parquet": ("pyarrow",),
    "plot": ("matplotlib", "jinja2"),
    "tensorboard": ("tensorboard",),
    "wkt": ("shapely",),
}


class MissingExtraError(ModuleNotFoundError, ValueError):
    """Also a ValueError, like every other refusal of what a user asked for."""


def install_line(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in pineugode\'s checkout'


def require(extra: str, purpose: str) -> None:
    """Imports nothing, so it can go before any long work. `purpose` is the message's subject."""
    for module in MODULES[extra]:
        if find_spec(module) is None:
            raise MissingExtraError(f"{purpose} needs {module}: {install_line(extra)}", name=module)
