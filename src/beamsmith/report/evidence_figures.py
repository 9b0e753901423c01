"""Figures of what a log revealed about the array, and of how well that predicts the log."""

import numpy as np
from matplotlib.figure import Figure

from beamsmith.antenna.hardware import Hardware
from beamsmith.core.arrays import Floats, squared_magnitude, to_db
from beamsmith.report.style import COLOURS, INK, new_figure

_MOST_POINTS = 5000
LOWEST_GAIN_DB = -12.0


def prediction_figure(measured_dbm: Floats, predicted_dbm: Floats) -> Figure:
    """Draw measured against predicted levels, with the line on which they are equal."""
    step = -(-len(measured_dbm) // _MOST_POINTS)
    ends = float(measured_dbm.min()) - 2, float(measured_dbm.max()) + 2
    with new_figure(size_in=(7.2, 4.2)) as (figure, (axes,)):
        axes.plot(ends, ends, color=INK, lw=1, zorder=3)
        axes.scatter(predicted_dbm[::step].clip(*ends), measured_dbm[::step], s=9, lw=0, alpha=0.35, rasterized=True)
        axes.set(xlim=ends, ylim=ends, aspect=1, xlabel="Predicted (dBm)", ylabel="Measured (dBm)")
    return figure


def offsets_figure(hardware: Hardware) -> Figure:
    """Draw each port's offset in phase and gain, for each polarisation that has its own."""
    sides = {"First polarisation": hardware.factors}
    if hardware.second_factors is not None:
        sides["Second polarisation"] = hardware.factors * hardware.second_factors
    with new_figure(2, 1, (7.2, 4.0), sharex=True) as (figure, (phases, gains)):
        for (label, factors), colour in zip(sides.items(), COLOURS, strict=False):
            gain_db = to_db(squared_magnitude(factors) + 1e-9).clip(LOWEST_GAIN_DB)
            phases.plot(
                np.where(gain_db > LOWEST_GAIN_DB, np.angle(factors, deg=True), np.nan), "o", color=colour, label=label
            )
            gains.plot(gain_db, "o", color=colour)
        phases.set(ylabel="Phase (°)", ylim=(-195, 195), yticks=range(-180, 181, 90))
        gains.set(ylabel="Gain (dB)", xlabel="Element, as its setting is numbered", ylim=(LOWEST_GAIN_DB - 1, 7))
        if len(sides) > 1:
            figure.legend(loc="outside upper right", ncols=2)
    return figure
