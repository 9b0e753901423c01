"""Compute the embedded pattern of the crossed bowtie with the method of moments, and write the table that ships.

The element is the multicell paper's: two bowties at ±45°, with reflectors λ/4 and λ/2 behind them. This needs nec2c
(Debian: apt install nec2c) and about 35 CPU seconds. It solves 8 × 8 crossed bowties twice:

1. All ports of one polarisation are driven in phase. The central ports then show 112 − 9j Ω.
2. Every port is loaded with the conjugate of that, and one central port is driven. The gain is taken against the
   power that the source offers, so it is the embedded, realised gain, with mismatch and what neighbours absorb.

At azimuths of 0°, 30°, 45° and 60° that gives 4.95, 4.15, 2.96 and −0.66 dBi. An endless array's limit, π cos θ, is
4.97, 4.35, 3.47 and 1.96 dBi. The solver's average gain test gives 1.013, and the table is divided by it.

What is simplified:

- The paper gives no dimensions, so those below are ours. The pattern holds for a pitch of λ/2, at every carrier.
- Metal is wire: each arm is its outline, and each reflector a mesh. There is no substrate, balun, feed or ohmic loss.
- 8 × 8 stands for 21 × 21, and a central element for all. A larger reflector would let less through to the back.
- Elements that are switched off keep their matched loads, so every sub-array has the same element pattern.
- Only the total gain is kept, averaged over both polarisations and the four central elements.

Lengths are in wavelengths. In the solver's frame the array lies in the x-y plane and faces +z.
"""

import argparse
import re
import subprocess
import tempfile
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from beamsmith.antenna.elements import BOWTIE_TABLE
from beamsmith.antenna.geometry import angles_rad, unit_vectors
from beamsmith.core.arrays import from_db, to_db
from beamsmith.core.files import writing

PITCH = 0.5
ARM_LENGTH, FLARE_DEG, FEED_LENGTH, WIRE_RADIUS = 0.19, 50.0, 0.06, 0.003
CROSSING_GAP = 0.02  # between the planes of the two dipoles, whose feeds would otherwise touch
REFLECTOR_DEPTHS = (0.25, 0.5)
MESH = 0.125
STEP_DEG = 3
QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


def bowtie(centre, slant_deg):
    """Return one dipole's feed and the outline of its two rounded arms, as wires (start, end, segments, radius)."""

    def point(radius, angle_deg):
        return centre + radius * unit_vectors(np.pi / 2, np.radians(slant_deg + angle_deg))

    outline = []
    for side in (0, 180):
        apex = point(FEED_LENGTH / 2, side)
        rim = [point(ARM_LENGTH, side + angle) for angle in np.linspace(-FLARE_DEG / 2, FLARE_DEG / 2, 4)]
        outline += [(apex, corner, 3, WIRE_RADIUS) for corner in (rim[0], rim[-1])]
        outline += [(start, end, 1, WIRE_RADIUS) for start, end in pairwise(rim)]
        # A source must not touch a junction: fed from apex to apex, the model creates 15 % of its power.
        outline.append((point(FEED_LENGTH / 6, side), apex, 1, WIRE_RADIUS))
    return (point(FEED_LENGTH / 6, 180), point(FEED_LENGTH / 6, 0), 1, WIRE_RADIUS), outline


def reflector(side, depth):
    """Return one quadrant of a square plate, as a mesh whose wires have the plate's surface area."""
    cells, radius = round(side * PITCH / 2 / MESH), MESH / (2 * np.pi)
    edges = [((i, j), (i + 1, j)) for i, j in product(range(cells), range(cells + 1))]
    edges += [((i, j), (i, j + 1)) for i, j in product(range(1, cells + 1), range(cells))]
    return [(*(np.array([MESH * i, MESH * j, -depth]) for i, j in edge), 1, radius) for edge in edges]


def quadrant(side):
    """Return the feeds, the central element's first, and all other wires. The solver turns them into four."""
    feeds, others = [], [wire for depth in REFLECTOR_DEPTHS for wire in reflector(side, depth)]
    for i, j, sign in product(range(side // 2), range(side // 2), (1, -1)):
        feed, outline = bowtie(np.array([(i + 0.5) * PITCH, (j + 0.5) * PITCH, sign * CROSSING_GAP / 2]), 45 * sign)
        feeds.append(feed)
        others += outline
    return feeds, others


def solve(wires, cards):
    """Run nec2c at a wavelength of 1 m, and return its report."""
    deck = ["CM crossed bowties", "CE"]
    for start, end, segments, radius in wires:
        deck.append(f"GW 0 {segments} " + " ".join(f"{value:.5f}" for value in (*start, *end, radius)))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "deck").write_text("\n".join([*deck, "GR 0 4", "GE 0", "FR 0 1 0 0 299.8 0", *cards, "EN", ""]))
        subprocess.run(["nec2c", "-i", "deck", "-o", "report"], cwd=folder, check=True)
        return Path(folder, "report").read_text()


def rows_under(heading, header_lines, report):
    """Return the rows of words of each table with this heading."""
    tables = re.findall(rf"{heading} -+\n\s*(?:.*\n){{{header_lines}}}((?: +-?\d.*\n)+)", report)
    return [[line.split() for line in table.splitlines()] for table in tables]


def broadside_impedance(feeds, others):
    """Return the central ports' mean impedance while all ports of one polarisation are driven in phase."""
    per_quadrant = sum(wire[2] for wire in feeds + others)
    sources, central = [], []
    for turn, (port, (start, end, _, _)) in product(range(4), enumerate(feeds)):
        direction = np.linalg.matrix_power(QUARTER_TURN, turn) @ (end - start) / np.linalg.norm(end - start)
        if volts := round(direction @ unit_vectors(np.pi / 2, np.pi / 4)):
            sources.append(f"EX 0 0 {turn * per_quadrant + port + 1} 0 {volts} 0")
            central.append(port < 2)
    (ports,) = rows_under("ANTENNA INPUT PARAMETERS", 2, solve(feeds + others, [*sources, "XQ"]))
    return np.mean(np.array([complex(float(row[6]), float(row[7])) for row in ports])[central])


def embedded_gains(feeds, others, load):
    """Drive each central port alone, with `load` on every port. Return the realised gains (2, azimuths, zeniths).

    Also return the average gain test: the power in the far field over the power that the wires give up.
    """
    zeniths, azimuths = 180 // STEP_DEG + 1, 360 // STEP_DEG
    cards = [f"LD 4 0 1 {len(feeds)} {load.real:.3f} {load.imag:.3f}"]
    for port in (1, 2):
        cards += [f"EX 0 0 {port} 0 1 0", f"RP 0 {zeniths} {azimuths} 1000 0 0 {STEP_DEG} {STEP_DEG}"]
    report = solve(feeds + others, cards)
    gains = from_db([[float(row[4]) for row in rows] for rows in rows_under("RADIATION PATTERNS", 3, report)])
    supplied_w, radiated_w = (
        np.array(re.findall(rf"{name} POWER *= *(\S+)", report), float) for name in ("INPUT", "RADIATED")
    )
    intensity = (gains * supplied_w[:, None]).reshape(2, azimuths, zeniths)
    balance = np.average(intensity.mean(axis=1), axis=1, weights=np.sin(np.linspace(0, np.pi, zeniths))) / radiated_w
    return intensity * 8 * load.real, balance.mean()  # 1 V behind the load offers 1 / (8 R) watts


def in_array_frame(gains):
    """Average the central ports, their turns and mirror images. Return dBi over (zenith, azimuth), facing +x."""
    mean = np.mean([np.roll(gains, turn * 90 // STEP_DEG, axis=1) for turn in range(4)], axis=(0, 1))
    closed = np.vstack([mean, mean[:1]])
    zeniths, azimuths = np.linspace(0, np.pi, closed.shape[1]), np.linspace(0, 2 * np.pi, len(closed))
    directions = unit_vectors(zeniths[:, None], azimuths - np.pi)
    zenith, azimuth = angles_rad(directions[..., [1, 2, 0]])
    pattern = RegularGridInterpolator((azimuths, zeniths), (closed + closed[::-1]) / 2)
    return to_db(pattern((azimuth % (2 * np.pi), zenith)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=8, choices=(2, 4, 6, 8, 10), help="elements along each edge")
    parser.add_argument("-o", "--output", type=Path, default=BOWTIE_TABLE)
    options = parser.parse_args()
    feeds, others = quadrant(options.side)
    impedance = broadside_impedance(feeds, others)
    gains, balance = embedded_gains(feeds, others, impedance.conjugate())
    table = in_array_frame(gains / balance)
    header = (
        f"Realised gain in dBi of a central crossed bowtie among {options.side} x {options.side}, "
        "from scripts/bowtie_pattern.py.\n"
        f"Rows: zenith 0 to 180 degrees. Columns: azimuth -180 to 180 degrees. Step: {STEP_DEG} degrees."
    )
    with writing(options.output) as temporary:
        np.savetxt(temporary, table, fmt="%.2f", delimiter=",", header=header)
    horizon = table[len(table) // 2, table.shape[1] // 2 :]
    print(f"Impedance at broadside: {impedance:.1f} ohm. Average gain test: {balance:.3f}.")
    print("Gain in dBi by azimuth:", ", ".join(f"{a}: {horizon[a // STEP_DEG]:.2f}" for a in (0, 30, 45, 60, 90, 180)))


if __name__ == "__main__":
    main()
