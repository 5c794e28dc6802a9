"""Find a car-following law: python find_a_law.py [an NGSIM or OpenACC file]"""

import sys

import pineugode

source = sys.argv[1] if len(sys.argv) > 1 else "idm/noisy"
# A short search. Without these three options it takes a few minutes, and looks further.
law = pineugode.discover(source, steps=150, searches=1, effort=0.05)
print("dv/dt =", law["formula"])
print(
    f"Validation MSE: {law['validation_mse']:.3g} m², IDM's {law['textbook']['validation_mse']:.3g}"
)
