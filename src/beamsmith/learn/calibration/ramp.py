"""The phase ramp that power cannot reveal, because it only shifts every direction alike."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid, resolvable_beams
from beamsmith.antenna.hardware import ANY_RAMP, Hardware
from beamsmith.core.arrays import Complexes, Floats, squared_magnitude

_SAME_BEAM = 0.7  # two steering beams of 3 bits agree to 0.9, and of 2 bits to 0.7


def alignment(hardware: Hardware, known: Hardware, array: AntennaArray) -> tuple[float, Floats]:
    """Return the squared correlation of two sets of offsets at the shift (2,) of the first that suits them best."""
    ours, theirs = (np.broadcast_to(each.factors, array.elements) for each in (hardware, known))
    positions = array.positions_wavelengths[slice(None) if hardware.wiring is None else hardware.wiring, 1:]
    along_y, along_z = (
        np.linspace(-1, 1, 16 * beams, endpoint=False) * (beams > 1) for beams in resolvable_beams(array)
    )
    across, up = (
        np.exp(2j * np.pi * np.outer(shifts, r)) for shifts, r in zip((along_y, along_z), positions.T, strict=True)
    )
    power = squared_magnitude((across * ours * theirs.conj()) @ up.T)
    y, z = np.unravel_index(power.argmax(), power.shape)
    return float(power[y, z] / (squared_magnitude(ours).sum() * squared_magnitude(theirs).sum())), np.array(
        [along_y[y], along_z[z]]
    )


def behind_steering_beams(beams: Complexes, array: AntennaArray) -> Hardware | None:
    """Return the offsets that these beams (beams, ports) make up for, if most are one beam at different ramps."""
    guesses = [Hardware(np.exp(-1j * np.angle(beam)), source="estimated") for beam in beams[:: len(beams) // 8 + 1]]
    aligned = []
    for guess in guesses:
        closeness, shift = alignment(guess, guesses[0], array)
        factors = guess.shifted(array, shift).factors
        if closeness > _SAME_BEAM:
            aligned.append(factors * np.sign(np.vdot(factors, guesses[0].factors)))
    return replace(guesses[0], factors=np.sign(np.sum(aligned, axis=0))) if 2 * len(aligned) > len(guesses) else None


def with_likeliest_ramp(hardware: Hardware, known: Hardware, array: AntennaArray, main: Complexes) -> Hardware:
    """Choose among the ramps that fit the reports alike, and record the doubt that remains.

    Small offsets leave the estimate clearly closest to the `known` hardware at one ramp, which is then the true one.
    Otherwise the users, whose `main` paths (users, N) on the drawn array are given, are centred in front of it.
    """
    closeness, shift = alignment(replace(hardware, factors=np.sign(hardware.factors)), known, array)
    if closeness > min((np.log(array.elements) + 9) / array.elements, 0.9):
        hardware = hardware.shifted(array, shift)
        turn = np.sign(np.sum(hardware.factors * known.factors.conj())).conj()
        return replace(hardware, factors=hardware.factors * turn, ramp_doubt=known.ramp_doubt)
    directions = direction_grid(array, 4)
    ramps = array.response(directions * (0, 1, 1))
    separations = np.linalg.norm(array.positions_wavelengths[:, None] - array.positions_wavelengths, axis=2)
    neighbours = separations <= 1.01 * separations[separations > 0].min(initial=np.inf)
    centre = ((ramps.conj() @ ((main.T @ main.conj()) * neighbours)) * ramps).real.sum(axis=1).argmax()
    return replace(hardware.shifted(array, directions[centre, 1:]), ramp_doubt=(ANY_RAMP, ANY_RAMP))
