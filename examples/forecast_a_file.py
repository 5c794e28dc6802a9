"""Forecast everyone at the end of a file in metres: python forecast_a_file.py tracks.csv"""

import sys

import pineugode
from pineugode import plots

tracks = pineugode.read_tracks(sys.argv[1], units="m")
prediction = pineugode.predict("crowd", tracks, samples=20)
table = prediction.to_pandas()
print(table.head(), *prediction.notes, sep="\n")
plots.forecast_figure(prediction.moments[0]).savefig("forecast.png")
