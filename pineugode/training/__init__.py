"""One trainer for every model, and the runs that it leaves on disk."""

from pineugode.training.discovering import discover
from pineugode.training.evaluating import evaluate
from pineugode.training.runs import train
from pineugode.training.settings import Settings, default_settings
from pineugode.training.trainer import Outcome, fit

__all__ = ["Outcome", "Settings", "default_settings", "discover", "evaluate", "fit", "train"]
