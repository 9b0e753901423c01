"""Refine the hardware against users' estimated paths, by one Gauss–Newton step."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.phases import nearest_indices
from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.learn.calibration.findings import DEAD_SHARE
from beamsmith.learn.calibration.linearised import Linearised
from beamsmith.learn.recovery.observations import Observations
from beamsmith.learn.recovery.site_model import FoundPaths, SiteModel

Part: TypeAlias = Literal["factors", "second_factors", "coupling", "state_errors"]

# Prior deviations, from data sheets' usual figures: 1 dB and 7° per state, and −16 dB to a neighbour.
_STATE_DEVIATION = 0.12
_COUPLING_DEVIATION = 0.2
_COUPLING_REACH_WAVELENGTHS = 2.0
_OFFSET_STEP = 0.3  # offsets have no prior; this only damps a step
_CONJUGATE_STEPS = 12


@dataclass(frozen=True, eq=False)
class _Block:
    """One part of the hardware, with its prior, and its effect on the radiated probes (polarisations, probes, N).

    `reach` is the share of all ports' sensitivity that one value has.
    """

    value: Complexes
    excess: Complexes | float
    deviation: Floats | float
    reach: float
    forward: Callable[[Complexes], Complexes]
    backward: Callable[[Complexes], Complexes]


def refined(
    users: Observations,
    model: SiteModel,
    found: FoundPaths,
    array: AntennaArray,
    bits: int | None,
    parts: Collection[Part],
) -> Hardware:
    """Return the model's hardware with these `parts` improved. Errors per state need the probes' `bits`."""
    fit = Linearised(users, model, found, array)
    blocks = _blocks(model.hardware, model.weights, array, bits, parts)
    polarisations = 1 + (model.hardware.second_factors is not None)
    sensitivity = float(squared_magnitude(fit.slopes).sum()) / (2 * array.elements)

    def pulled(changes: Floats) -> list[Complexes]:
        pulls = fit.backward(fit.projected(changes), polarisations)
        return [block.backward(pulls) for block in blocks.values()]

    def flat(values: list[Complexes]) -> Complexes:
        return np.concatenate([value.ravel() for value in values])

    def split(vector: Complexes) -> list[Complexes]:
        pieces = np.split(vector, np.cumsum([block.value.size for block in blocks.values()])[:-1])
        return [piece.reshape(block.value.shape) for piece, block in zip(pieces, blocks.values(), strict=True)]

    prior = flat([np.broadcast_to(2 / (block.deviation**2 + 1e-12), block.value.shape) for block in blocks.values()])
    curvature = prior + flat([np.full(block.value.shape, sensitivity * block.reach) for block in blocks.values()])
    excess = flat([np.broadcast_to(block.excess, block.value.shape) for block in blocks.values()])

    def normal(vector: Complexes) -> Complexes:
        changes = [block.forward(piece) for piece, block in zip(split(vector), blocks.values(), strict=True)]
        return np.asarray(flat(pulled(fit.forward(np.sum(changes, axis=0)))) + prior * vector)

    steps = split(_conjugate_gradients(normal, flat(pulled(fit.residuals)) - prior * excess, curvature.real))
    values = {name: block.value + step for (name, block), step in zip(blocks.items(), steps, strict=True)}
    return _at_unit_power(replace(model.hardware, source="estimated", **values))  # type: ignore[arg-type]


def _conjugate_gradients(normal: Callable[[Complexes], Complexes], pull: Complexes, curvature: Floats) -> Complexes:
    """Solve normal(x) = pull roughly, for a map that is linear over the reals and has about this diagonal."""
    solution, direction = np.zeros_like(pull), pull / curvature
    size = np.vdot(pull, direction).real
    for _ in range(_CONJUGATE_STEPS):
        moved = normal(direction)
        rate = size / (np.vdot(direction, moved).real + 1e-30)
        solution, pull = solution + rate * direction, pull - rate * moved
        size, before = np.vdot(pull, pull / curvature).real, size
        direction = pull / curvature + size / (before + 1e-30) * direction
    return solution


def _blocks(
    hardware: Hardware, weights: Complexes, array: AntennaArray, bits: int | None, parts: Collection[Part]
) -> dict[Part, _Block]:
    ports = array.elements
    wiring, coupling = slice(None) if hardware.wiring is None else hardware.wiring, hardware.coupling
    unwiring = slice(None) if hardware.wiring is None else np.argsort(hardware.wiring)
    factors, driven = np.broadcast_to(hardware.factors, ports), hardware.driven(weights)
    if weights.shape[1] > ports:  # separate weights, each at full power as shared ones are
        driven = np.stack(np.hsplit(driven, 2)) * 2**0.5
    sides = np.array([np.ones(ports), *([] if hardware.second_factors is None else [hardware.second_factors])])[:, None]

    def through(gains: Complexes) -> tuple[Callable[[Complexes], Complexes], Callable[[Complexes], Complexes]]:
        """Return the map from a change that these gains multiply at the ports to the elements, and its adjoint."""

        gains = gains.astype(np.complex64)

        def forward(change: Complexes) -> Complexes:
            fed = (gains * change.astype(np.complex64))[..., unwiring]
            return np.asarray(fed if coupling is None else fed @ coupling.T)

        def backward(pulls: Complexes) -> Complexes:
            pulls = pulls if coupling is None else pulls @ coupling.conj()
            return np.asarray((pulls[..., wiring] * gains.conj()).sum(axis=0))

        return forward, backward

    def offsets(value: Complexes, gains: Complexes) -> _Block:
        forward, backward = through(gains)
        return _Block(value, 0.0, _OFFSET_STEP, 1, forward, lambda pulls: backward(pulls).sum(axis=0))

    blocks: dict[Part, _Block] = {"factors": offsets(factors, sides * driven)}
    if hardware.second_factors is not None:
        blocks["second_factors"] = offsets(hardware.second_factors, np.arange(2)[:, None, None] * factors * driven)
    if "state_errors" in parts and bits is not None:
        errors = np.ones((ports, 2**bits), complex) if hardware.state_errors is None else hardware.state_errors
        state = nearest_indices(weights, errors.shape[1].bit_length() - 1)
        slots, (forward, backward) = np.arange(ports) * errors.shape[1] + state, through(sides * factors * weights)

        def by_state(pulls: Complexes) -> Complexes:
            each = backward(pulls).ravel()
            real, imaginary = (np.bincount(slots.ravel(), part, errors.size) for part in (each.real, each.imag))
            return np.asarray(real + 1j * imaginary).reshape(errors.shape)

        reach = 1 / errors.shape[1]
        blocks["state_errors"] = _Block(
            errors, errors - 1, _STATE_DEVIATION, reach, lambda step: forward(step.ravel()[slots]), by_state
        )
    if "coupling" in parts:
        fed, alone = (sides * factors * driven)[..., unwiring], np.eye(ports, dtype=complex)
        distances = np.linalg.norm(array.positions_wavelengths[:, None] - array.positions_wavelengths, axis=2)
        near = (distances <= _COUPLING_REACH_WAVELENGTHS) & (alone == 0)
        value = alone if coupling is None else coupling
        deviation = near * _COUPLING_DEVIATION / (1 + distances**2)
        blocks["coupling"] = _Block(
            value,
            value * near,
            deviation,
            1,
            lambda step: fed @ step.T,
            lambda pulls: (pulls.mT @ fed.conj()).sum(axis=0),
        )
    return blocks


def _at_unit_power(hardware: Hardware) -> Hardware:
    """Reports fix no common gain, so take the live ports to radiate what the drawing says."""
    power = squared_magnitude(hardware.factors)
    if hardware.coupling is not None:
        power = squared_magnitude(hardware.at_ports(np.eye(len(power), dtype=complex))).sum(axis=0)
    if hardware.state_errors is not None:
        power = power * squared_magnitude(hardware.state_errors).mean(axis=1)
    second = hardware.second_factors
    second = None if second is None else second / np.sqrt(np.average(squared_magnitude(second), weights=power))
    live = power > DEAD_SHARE * np.median(power)
    return replace(hardware, factors=hardware.factors / np.sqrt(power[live].mean()), second_factors=second)
