"""Levenberg-Marquardt training of a perceptron (Hagan and Menhaj, IEEE Trans. Neural Networks 5(6), 1994)."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from beamsmith.core.arrays import Floats
from beamsmith.network.snapshot.policies.perceptron import Perceptron

# The defaults of MATLAB's trainlm, which the multicell paper used
FIRST_DAMPING, _DAMPING_FACTOR, _MAX_DAMPING = 1e-3, 10.0, 1e10
_MIN_DAMPING = 1e-20
# Where all labels are alike, the error would otherwise keep falling for a thousand epochs.
_NEGLIGIBLE_ERROR = 1e-10


def mean_squared_error(network: Perceptron, inputs: Floats, targets: Floats) -> float:
    return float(np.mean((network(inputs) - targets) ** 2))


def _factors(network: Perceptron, inputs: Floats) -> list[tuple[Floats, Floats]]:
    """Return, for each layer, its inputs with a one for the bias, and the output's slope against its sums.

    A sample's row of the Jacobian is the outer product of the two, layer after layer.
    """
    factors: list[tuple[Floats, Floats]] = []
    ones = np.ones((len(inputs), 1))
    slopes = ones
    for incoming, weights in zip(network.activations(inputs)[::-1], network.weights[::-1], strict=True):
        factors.append((np.hstack([incoming, ones]), slopes))
        slopes = slopes @ weights.T * (1 - incoming**2)
    return factors[::-1]


def damped_step(network: Perceptron, inputs: Floats, targets: Floats) -> Callable[[float], Floats]:
    """Return the step (JᵀJ + μI)⁻¹ Jᵀe as a function of the damping μ, in the order of `Perceptron.flat`.

    When weights outnumber samples, the same step is Jᵀ (JJᵀ + μI)⁻¹ e. JJᵀ is a sum over layers of elementwise
    products of two small Gram matrices, so J itself is never formed.
    """
    factors, errors = _factors(network, inputs), targets - network(inputs)
    in_sample_space = len(network.flat()) > len(inputs)
    if in_sample_space:
        gram = np.zeros((len(inputs), len(inputs)))
        for incoming, slopes in factors:
            gram += (incoming @ incoming.T.copy()) * (slopes @ slopes.T.copy())
    else:
        jacobian = np.hstack([np.einsum("si,so->sio", *layer).reshape(len(inputs), -1) for layer in factors])
        gram = jacobian.T @ jacobian

    def transposed_product(per_sample: Floats) -> Floats:
        return np.concatenate([(incoming.T @ (slopes * per_sample[:, None])).ravel() for incoming, slopes in factors])

    def step(damping: float) -> Floats:
        damped = gram.copy()
        damped.flat[:: len(gram) + 1] += damping
        factor = cho_factor(damped.T, lower=True, overwrite_a=True, check_finite=False)
        if in_sample_space:
            return transposed_product(cho_solve(factor, errors, check_finite=False))
        return np.asarray(cho_solve(factor, transposed_product(errors), check_finite=False))

    return step


def epochs(
    network: Perceptron, inputs: Floats, targets: Floats, damping: float = FIRST_DAMPING
) -> Iterator[Perceptron]:
    """Yield the network after each step that lowers the error, until no step does or the error is negligible.

    The damping rises tenfold after a step that fails, and falls tenfold after one that succeeds.
    """
    error = mean_squared_error(network, inputs, targets)
    step = damped_step(network, inputs, targets)
    while damping <= _MAX_DAMPING and error > _NEGLIGIBLE_ERROR:
        try:
            moved = network.with_flat(network.flat() + step(damping))
        except LinAlgError:  # too little damping to outweigh rounding
            moved = network
        if (moved_error := mean_squared_error(moved, inputs, targets)) < error:
            network, error, damping = moved, moved_error, max(damping / _DAMPING_FACTOR, _MIN_DAMPING)
            yield network
            step = damped_step(network, inputs, targets)
        else:
            damping *= _DAMPING_FACTOR
