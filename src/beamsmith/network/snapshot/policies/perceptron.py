"""A multilayer perceptron with one output, small enough to run in NumPy at every admission."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError


class Perceptron(NamedTuple):
    """Hidden layers compute tanh(x W + b), and the last is linear. Each W is (inputs, outputs).

    The arrays may be JAX's, so the same code is differentiated in training.
    """

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    @classmethod
    def random(cls, inputs: int, hidden: Sequence[int], rng: np.random.Generator) -> Self:
        """Draw weights of variance 2 / (inputs + outputs) (Glorot and Bengio, AISTATS 2010)."""
        shapes = list(pairwise([inputs, *hidden, 1]))
        weights = tuple(rng.normal(0, np.sqrt(2 / sum(shape)), shape) for shape in shapes)
        return cls(weights, tuple(np.zeros(outputs) for _, outputs in shapes))

    def activations(self, inputs: Floats) -> list[Floats]:
        """Return what goes into each layer, starting with `inputs` (..., inputs)."""
        layers, tanh = [inputs], inputs.__array_namespace__().tanh
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layers.append(tanh(layers[-1] @ weights + biases))
        return layers

    def __call__(self, inputs: Floats) -> Floats:
        output: Floats = self.activations(inputs)[-1] @ self.weights[-1] + self.biases[-1]
        return output[..., 0]

    def flat(self) -> Floats:
        """Return every parameter: layer by layer, the rows of W and then b."""
        return np.concatenate([part.ravel() for layer in zip(self.weights, self.biases, strict=True) for part in layer])

    def with_flat(self, parameters: Floats) -> Self:
        """Return a network of this shape, with parameters in the order of `flat`."""
        ends = np.cumsum([weights.size + weights.shape[1] for weights in self.weights])
        parts = zip(np.split(parameters, ends[:-1]), self.biases, strict=True)
        layers = [part.reshape(-1, len(biases)) for part, biases in parts]
        return type(self)(tuple(layer[:-1] for layer in layers), tuple(layer[-1] for layer in layers))

    def to_json(self) -> dict[str, Any]:
        return {"weights": [part.tolist() for part in self.weights], "biases": [part.tolist() for part in self.biases]}

    @classmethod
    def from_json(cls, content: dict[str, Any], inputs: int) -> Self:
        """Read what `to_json` stored, and refuse it unless it maps `inputs` numbers to one."""
        network = cls(*(tuple(np.array(part, float) for part in content[key]) for key in cls._fields))
        sizes = [inputs, *(biases.size for biases in network.biases)]
        shapes = [part.shape for part in network.weights + network.biases]
        if shapes != [*pairwise(sizes), *((size,) for size in sizes[1:])] or sizes[-1] != 1:
            raise InputError(f"its network's layers do not lead from {inputs} inputs to one output")
        if not (np.abs(network.flat()) < 1e12).all():
            raise InputError("its network's weights must be finite, and below 1e12")
        return network
