"""Sparse phase retrieval: explain one user's amplitudes by a few paths, added one at a time.

The amplitude of probe m is modelled as ρₘ = √(Σ_components |Σ_{paths in the component} c A[m, direction]|²).
Paths in one component interfere, as they do in a narrow band. Paths in different components add in power, as they do
across a wide band or two polarisations. Path 0 is a diffuse term that also takes up the noise,
and path 1 is the main path.
"""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import inner_kernel, kernel
from beamsmith.learn.recovery.single_path import MISFIT_FLOOR

MAX_PATHS = 6
DIFFUSE, MAIN = 0, 1
_NATS_PER_PATH = 3.0  # what a path's amplitude and phase cost, beside its direction
_NEWTON_STEPS = 4
_DAMPING = 0.02


@kernel
def pursue(
    low: Floats,
    high: Floats,
    table: Floats,
    first: Ints,
    first_amplitude: Floats,
    first_cost: Floats,
    next_cost: Floats,
    evidence: Floats,
    directions: Ints,
    components: Ints,
    gains: Floats,
) -> None:
    """Fill `directions`, `components` (users, MAX_PATHS) and `gains` (users, MAX_PATHS, 2), which start as zeros.

    `table` (2, probes, directions + 1) is A's real and imaginary part; its last column is the diffuse term.
    Each of a user's `first` directions (users, starts) is tried as the main path, up to any −1. The fit of least
    cost = evidence × ln(misfit) − Σ ln prior(direction) wins, where the last terms are `first_cost` (users, starts)
    and `next_cost` (main direction, direction).
    """
    probes, columns = table.shape[1:]
    atoms = np.zeros((MAX_PATHS, 2, probes), np.float32)
    fields = np.zeros((MAX_PATHS, 2, probes), np.float32)
    slopes = np.zeros((2 * MAX_PATHS + 2, probes), np.float32)
    system = np.zeros((2 * MAX_PATHS, 2 * MAX_PATHS + 1), np.float32)
    sums = np.zeros((5, columns), np.float32)
    trials = np.zeros((3, MAX_PATHS, 2), np.float32)
    direction, component, proposed = np.zeros(MAX_PATHS, np.int64), np.zeros(MAX_PATHS, np.int64), np.zeros(2, np.int64)
    for user in range(len(low)):
        least, most = low[user], high[user]
        reports = 0
        for probe in range(probes):
            reports += least[probe] > 0
        floor, best_cost = MISFIT_FLOOR * reports, np.inf
        for start in range(first.shape[1]):
            if first[user, start] < 0:
                break
            gain, amplitude = trials[2], first_amplitude[user, start]
            direction[DIFFUSE], direction[MAIN], component[MAIN] = columns - 1, first[user, start], MAIN
            gain[DIFFUSE, 0], gain[DIFFUSE, 1], gain[MAIN, 0], gain[MAIN, 1] = 0.3 * amplitude, 0, amplitude, 0
            paths, prior_cost, costs = MAIN + 1, first_cost[user, start], next_cost[direction[MAIN]]
            misfit = _refit(least, most, table, direction, component, gain, paths, atoms, fields, slopes, system)
            cost = evidence[user] * np.log(misfit + floor) + prior_cost
            while paths < MAX_PATHS and 2 * paths <= reports:
                _propose(least, table, fields, slopes, costs, evidence[user] / (misfit + floor), sums, proposed)
                winner = -1
                for apart in range(2):
                    trial = trials[apart]
                    _copy(gain, trial, paths)
                    direction[paths], component[paths] = proposed[apart], paths if apart else MAIN
                    trial[paths, 0], trial[paths, 1] = 0.3 * amplitude * apart, 0
                    left = _refit(
                        least, most, table, direction, component, trial, paths + 1, atoms, fields, slopes, system
                    )
                    total = evidence[user] * np.log(left + floor) + prior_cost + costs[proposed[apart]] + _NATS_PER_PATH
                    if total < cost:
                        cost, winner = total, apart
                if winner < 0:
                    break
                direction[paths], component[paths] = proposed[winner], paths if winner else MAIN
                prior_cost += costs[proposed[winner]] + _NATS_PER_PATH
                paths += 1
                _copy(trials[winner], gain, paths)
                misfit = _refit(least, most, table, direction, component, gain, paths, atoms, fields, slopes, system)
                cost = evidence[user] * np.log(misfit + floor) + prior_cost
            if cost < best_cost:
                best_cost = cost
                _copy(gain, gains[user], paths)
                for path in range(paths):
                    directions[user, path], components[user, path] = direction[path], component[path]


@inner_kernel
def _copy(source: Floats, target: Floats, paths: int) -> None:
    for path in range(MAX_PATHS):
        for part in range(2):
            target[path, part] = source[path, part] if path < paths else 0


@inner_kernel
def _refit(
    least: Floats,
    most: Floats,
    table: Floats,
    direction: Ints,
    component: Ints,
    gain: Floats,
    paths: int,
    atoms: Floats,
    fields: Floats,
    slopes: Floats,
    system: Floats,
) -> float:
    """Fit the paths' gains by damped Gauss–Newton steps, and return the misfit.

    It leaves each component's field in `fields`, and the errors and 1/ρ (zero where nothing binds) in the last rows
    of `slopes`.
    """
    probes, unknowns = len(least), 2 * paths
    error, inverse = slopes[-2], slopes[-1]
    for path in range(paths):
        for probe in range(probes):
            atoms[path, 0, probe] = table[0, probe, direction[path]]
            atoms[path, 1, probe] = table[1, probe, direction[path]]
    for step in range(_NEWTON_STEPS + 1):
        for path in range(paths):
            for probe in range(probes):
                fields[path, 0, probe] = fields[path, 1, probe] = 0
        for path in range(paths):
            real, imag, own = gain[path, 0], gain[path, 1], component[path]
            for probe in range(probes):
                fields[own, 0, probe] += real * atoms[path, 0, probe] - imag * atoms[path, 1, probe]
            for probe in range(probes):
                fields[own, 1, probe] += real * atoms[path, 1, probe] + imag * atoms[path, 0, probe]
        for probe in range(probes):
            inverse[probe] = 1e-12
        for path in range(paths):
            for probe in range(probes):
                inverse[probe] += fields[path, 0, probe] ** 2 + fields[path, 1, probe] ** 2
        misfit = np.float32(0)
        for probe in range(probes):
            expected = np.sqrt(inverse[probe])
            miss = min(max(expected, least[probe]), most[probe]) - expected
            error[probe] = miss
            inverse[probe] = np.float32(miss != 0) / expected
            misfit += miss * miss
        if step == _NEWTON_STEPS:
            break
        for path in range(paths):
            atom, field = atoms[path], fields[component[path]]
            for probe in range(probes):
                along = field[0, probe] * atom[0, probe] + field[1, probe] * atom[1, probe]
                slopes[2 * path, probe] = along * inverse[probe]
            for probe in range(probes):
                across = field[1, probe] * atom[0, probe] - field[0, probe] * atom[1, probe]
                slopes[2 * path + 1, probe] = across * inverse[probe]
        _newton_step(slopes, system, unknowns)
        for unknown in range(unknowns):
            gain[unknown // 2, unknown % 2] += system[unknown, unknowns]
    return float(misfit)


@inner_kernel
def _newton_step(slopes: Floats, system: Floats, unknowns: int) -> None:
    """Solve (JᵀJ + damping) x = Jᵀe by elimination, leaving x in column `unknowns` of `system`."""
    for row in range(unknowns):
        for column in range(row, unknowns + 1):
            other = column if column < unknowns else len(slopes) - 2
            total = np.float32(0)
            for probe in range(slopes.shape[1]):
                total += slopes[row, probe] * slopes[other, probe]
            system[row, column] = total
    damping = _DAMPING * (system[2 * MAIN, 2 * MAIN] + system[2 * MAIN + 1, 2 * MAIN + 1]) + 1e-6
    for row in range(unknowns):
        system[row, row] += damping
        for below in range(row + 1, unknowns):
            ratio = system[row, below] / system[row, row]
            for column in range(below, unknowns + 1):
                system[below, column] -= ratio * system[row, column]
    for row in range(unknowns - 1, -1, -1):
        for column in range(row + 1, unknowns):
            system[row, unknowns] -= system[row, column] * system[column, unknowns]
        system[row, unknowns] /= system[row, row]


@inner_kernel
def _propose(
    least: Floats,
    table: Floats,
    fields: Floats,
    slopes: Floats,
    costs: Floats,
    nats_per_misfit: float,
    sums: Floats,
    proposed: Ints,
) -> None:
    """Find the most promising direction for a path that interferes with the main one, and for one that does not."""
    columns = table.shape[2]
    for row in range(len(sums)):
        for column in range(columns):
            sums[row, column] = 1e-12
    for probe in range(len(least)):
        inverse = slopes[-1, probe]
        if inverse == 0:
            continue
        pull, real, imag = slopes[-2, probe] * inverse, table[0, probe], table[1, probe]
        pull_real, pull_imag = pull * fields[MAIN, 0, probe], pull * fields[MAIN, 1, probe]
        for column in range(columns):
            sums[0, column] += pull_real * real[column] + pull_imag * imag[column]
        for column in range(columns):
            sums[1, column] += pull_imag * real[column] - pull_real * imag[column]
        for column in range(columns):
            power = real[column] ** 2 + imag[column] ** 2
            sums[2, column] += power
            sums[3, column] += pull * power
            sums[4, column] += (inverse * power) ** 2
    best_joined = best_apart = -np.inf
    for column in range(columns - 1):
        joined = nats_per_misfit * 2 * (sums[0, column] ** 2 + sums[1, column] ** 2) / sums[2, column] - costs[column]
        apart = nats_per_misfit * 2 * max(sums[3, column], 0) ** 2 / sums[4, column] - costs[column]
        if joined > best_joined:
            best_joined, proposed[0] = joined, column
        if apart > best_apart:
            best_apart, proposed[1] = apart, column
