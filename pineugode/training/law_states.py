"""A law of any structure as plain values, for a checkpoint or for another process."""

from pineugode.formulas import Formula
from pineugode.models import Forecaster
from pineugode.physics import IDM, Law, SocialForce
from pineugode.physics.formula_laws import FormulaLaw, law_of
from pineugode.training.checkpoints import State


def state_of(law: Law) -> State:
    return {
        "formula": law.formula.source() if isinstance(law, FormulaLaw) else None,
        "weights": {name: x.to("cpu", copy=True) for name, x in law.state_dict().items()},
    }


def law_from(state: State, model: Forecaster) -> Law:
    """For `model`, and on its device."""
    if state["formula"]:
        law = law_of(Formula(**state["formula"]), model.timing)
    else:
        law = (IDM if model.on_road else SocialForce)(model.timing)
    law.load_state_dict(state["weights"])
    return law.to(model.law.unbounded.device)
