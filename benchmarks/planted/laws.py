"""The planted laws, as SymPy text."""

IDM_CONSTANTS = {"v0": 30.0, "T": 0.75, "s0": 2.15, "a": 2.0, "b": 4.0}
SOCIAL_FORCE_CONSTANTS = {"tau": 0.4, "A": 3.0, "B": 0.4}


def idm(v0: float, T: float, s0: float, a: float, b: float) -> str:
    wanted = f"{s0} + Max(0, v*{T} + v*dv/{2 * (a * b) ** 0.5})"
    return f"{a}*(1 - (v/{v0})**4 - (({wanted})/s)**2)"


_CAUTIOUS = idm(28.0, 1.3, 2.5, 1.2, 1.8)

CARS = {
    "idm": idm(**IDM_CONSTANTS),
    "idm + dv/sqrt(s)": f"{_CAUTIOUS} - 0.6*dv/sqrt(s)",
    "idm + drag": f"{_CAUTIOUS} - 0.0008*v**2",
    "velocity difference": "0.4*(14.0 + 14.0*tanh(0.07*s - 1.7) - v) - 0.6*dv",
    "root of the gap": "0.5*(3.6*sqrt(s) - 5.0 - v) - 6.0*dv/s",
    "log of the headway": "1.8*log(s/(3.0 + 1.2*v)) - 0.5*dv",
    "saturating": "0.6*(32.0*s/(s + 25.0) - 3.0 - v) - 1.5*tanh(0.4*dv)",
}
PAIRS = {
    "social force": "3.0*exp(-d/0.4)",
    "inverse square": "0.6/d**2",
    "damped": "(3.0 + 1.5*dv)*exp(-d/0.5)",
}
# Written after the search was final, and never used to adjust it.
FRESH_CARS = {
    "idm + relaxation": f"{_CAUTIOUS} + 0.02*(s/1.6 - v)",
    "idm + dv squared": f"{_CAUTIOUS} - 1.5*Max(0, dv)**2/s",
    "speed-dependent gain": "0.12*(s - 2.5 - 1.4*v) - 1.1*dv*v**0.4/s**0.6",
    "ratio of gaps": "2.2*(1 - ((2.5 + 1.1*v)/s)**1.5) - 0.002*v**2 - 0.55*dv",
}
FRESH_PAIRS = {"screened": "1.5*exp(-d/0.9)/d", "lorentzian": "2.0/(1 + (d/0.55)**4)"}
WITHOUT_A_TERM = ("idm", "social force")
