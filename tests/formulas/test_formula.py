"""Formulas against SymPy and NumPy, from text to module and back."""

import random

import numpy as np
import pytest
import sympy
import torch

from pineugode import Formula, ops
from pineugode.physics import IDM
from tests.ops import cases

POINTS = torch.rand(3, 50, generator=torch.Generator().manual_seed(0)).double()
POINTS = POINTS * torch.tensor([[30.0], [20], [8]]) + torch.tensor([[1.0], [0.5], [-4]])
TEXTS = [
    "exp(2) + s",
    "sqrt(s)*0.3",
    "1.5",
    "2",
    "v",
    "-dv",
    "s**-1.5 + v**2.5 - dv**3 + dv**2.0 + 1/s",
    "0.1*v**1.37 + 2**(dv/4) + s**(1/3)",
    "Max(0, dv, s - 20.5) + Min(v, 3.3) - Abs(dv - 0.2)",
    "tanh(s/8.0 - 1.5)*log(v + 1.0) + pi*E",
    "0.5*(1 - (v/30.0)**4 - ((2.0 + 1.2*v)/s)**2) + 0.0*dv",
    "Max(1, exp(1)) - 3.0/(2.0*s*v**2)",
]


def by_sympy(text):
    function = sympy.lambdify(sympy.symbols("s v dv"), sympy.sympify(text), "math")
    return torch.tensor([float(function(*point)) for point in POINTS.T.tolist()]).double()


def assert_same(values, expected):
    torch.testing.assert_close(values.double(), expected.double(), rtol=2e-4, atol=2e-4)


def random_text(draw, depth):
    if depth == 0:
        return draw.choice(["s", "v", "dv", "2", f"{draw.uniform(0.1, 2):.3f}"])
    left, right = random_text(draw, depth - 1), random_text(draw, draw.randrange(depth))
    return draw.choice(
        [
            *(f"({left} {sign} {right})" for sign in "+-*"),
            f"({left})/(1.1 + ({right})**2)",
            f"tanh({left})",
            f"Max({left}, {right})",
            f"sqrt(0.5 + ({left})**2)",
        ]
    )


@pytest.mark.parametrize("text", TEXTS + [random_text(random.Random(k), 4) for k in range(20)])
def test_values_match_sympy(text):
    assert_same(Formula(text)(*POINTS), by_sympy(text))
    assert_same(Formula(text)(*POINTS.float()), by_sympy(text))


@pytest.mark.parametrize("text", TEXTS)
def test_every_export_survives_training(text):
    formula = Formula(text)
    before = formula(*POINTS).detach()
    optimiser = torch.optim.Adam(formula.parameters(), 0.01)
    for _ in range(3):
        optimiser.zero_grad()
        (formula(*POINTS.float()) - before - 1).square().mean().backward()
        optimiser.step()
    trained = formula(*POINTS).detach()
    assert torch.equal(trained, before) == (not formula.constants())

    assert_same(Formula(str(formula))(*POINTS), trained)
    assert_same(by_sympy(str(formula)), trained)
    assert_same(by_sympy(formula.to_sympy()), trained)
    exec(formula.to_python(), names := {})
    assert_same(torch.tensor([float(names["law"](*p)) for p in POINTS.T.tolist()]), trained)
    assert formula.size == sympy.count_ops(sympy.sympify(str(formula)))


def test_training_recovers_named_constants_and_leaves_integers():
    formula = Formula("k*(s - 2 - T*v) - 0.3*dv", {"k": 0.1, "T": 1})
    s, v, dv = POINTS.float()
    optimiser = torch.optim.LBFGS(formula.parameters(), max_iter=99, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        error = (formula(s, v, dv) - (0.2 * (s - 2 - 1.5 * v) - 0.6 * dv)).square().mean()
        error.backward()
        return error

    optimiser.step(loss)
    assert formula.constants() == pytest.approx({"k": 0.2, "T": 1.5, "c0": 0.6}, rel=1e-3)


def test_idm_as_text_rolls_out_fused_like_the_built_in():
    formula = IDM.formula_with(dict(zip(IDM.CONSTANTS, cases.IDM, strict=True)))
    torch.manual_seed(0)
    state, leader = cases.platoons((6, 3), 8.0)
    settings = {"times": [4.0, 8.0], "leader_step": 0.25, "sizes": (6, 3), "length": 4.5}
    constants = torch.tensor(cases.IDM, requires_grad=True)
    expected = ops.idm_rollout(state, leader, constants, **settings)
    arguments = (state, leader, formula.program, formula.values())
    assert [
        r.backend for r in ops.explain(ops.formula_platoon_rollout, *arguments, **settings)
    ] == ["cpu"]
    path = ops.formula_platoon_rollout(*arguments, **settings)
    assert_same(path, expected)
    (path.sum() + expected.sum()).backward()
    np.testing.assert_allclose(formula.change.grad, constants.grad * constants.detach(), rtol=1e-3)


def test_text_as_people_type_it():
    assert Formula(" 2*s^2 +\n max(v, 1) ")(3, 0, 0) == 19
    assert Formula("3.0*exp(-d/0.4)").variables == ("d", "dv")
    assert Formula("exp(2) + x", variables=["x"])(1.0).item() == pytest.approx(np.exp(2) + 1)
    assert Formula("0.123456*dv/s").to_latex() == r"\frac{0.1235 \Delta v}{s}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').mkdir('ran')", "something else"),
        ("open('ran', 'w')", "something else"),
        ("s.real", "something else"),
        ("[s][0]", "something else"),
        ("(lambda: s)()", "something else"),
        ("s if v else dv", "something else"),
        ("True", "something else"),
        ("1e999", "something else"),
        ("sin(s)", "something else"),
        ("gap + 1", "unknown name 'gap'"),
        ("2 s", "cannot read"),
        ("", "cannot read"),
        ("1/0", "finite"),
        ("s/(v - v)", "finite"),
        ("sqrt(-1)", "finite"),
        ("(-8)**(1/3)", "finite"),
        ("exp(exp(exp(9)))", "finite"),
        ("9**9**9**9", "exponent"),
        ("((s**30)**30)**30", "exponent"),
        ("exp(999999999*log(3))", "exponent"),
        ("E**(10**30*log(2))", "exponent"),
        ("12**(10**30/(10**30 + 1))", "too involved"),
        ("exp(1/10**30 - 31)**log(2*v)", "too involved"),
        ("s/0.0", "finite"),
        ("sqrt(-1.3)*s", "finite"),
        ("s*1e30*1e30", "finite"),
        ("s # - v", "cannot read"),
        ("sqrt(1/log((s + v + dv + 1)**32))", "too involved"),
        ("-" * 3000 + "s", "nest"),
        ("s+" * 3000 + "s", "characters"),
        ("+".join(f"tanh({k}.5*s + {k}.5)" for k in range(70)), "at most 256"),
    ],
)
def test_refusals(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        Formula(text)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "constants",
    [{"s": 1}, {"k": 1, "unused": 2}, *({"k": x} for x in (float("nan"), 10**400, "1", None))],
)
def test_bad_constants(constants):
    with pytest.raises(ValueError, match="constant"):
        Formula("k*s", constants)


@pytest.mark.parametrize("name", ["math", "max", "pi", "lambda", "x): pass #", r"\input{x}"])
def test_no_name_changes_the_meaning_of_an_export(name):
    with pytest.raises(ValueError, match="name"):
        Formula("max(exp(s), 1)", variables=["s", name])


def test_the_largest_formulas_are_read():
    terms = [f"{k}.5*tanh(s/{k}.25 - v)" for k in range(1, 31)]
    assert len(Formula(" + ".join(terms)).program.instructions) > 150


def test_a_comparison_that_sympy_cannot_decide():
    assert Formula("min(tanh(10**30), 1)*s")(2, 0, 0) == 2
