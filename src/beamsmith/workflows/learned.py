"""What `learn` and `fit` return."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.evaluate.verdict import counted, percent
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.core.files import PathLike
from beamsmith.learn.probing.conditions import condition_sentences

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class Learned:
    """A codebook, with `findings` on its quality as sentences. Its provenance holds the same as numbers."""

    codebook: Codebook
    findings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"beams": len(self.codebook), "bits": self.codebook.bits, **self.codebook.provenance}

    def text(self) -> str:
        codebook, origin = self.codebook, Origin.of(self.codebook)
        size = f"{counted(len(codebook), 'beam')} of {counted(codebook.bits or 0, 'bit')}"
        if codebook.prediction:
            size = size.replace("beams", f"swept and {len(codebook.serving)} serving beams")
        lines = [f"{size} for {codebook.array}.", *self.findings, *condition_sentences(codebook)]
        if (distinct := _distinct_beams(codebook)) < len(codebook):
            lines.append(f"Only {distinct} of the beams differ, because no other would help these users.")
        if origin.measurements.transmissions:
            lines.append(origin.spending_sentence())
        if silent := codebook.provenance.get("users_without_signal"):
            lines.append(f"Users with no signal, whom no beam can help: {silent:,}.")
        return "\n".join(lines + origin.floor_sentences())


def _distinct_beams(codebook: Codebook) -> int:
    """Count the beams, taking those that differ only by a common phase as one."""
    units = codebook.weights / np.linalg.norm(codebook.weights, axis=1, keepdims=True)
    return int(np.sum(~np.tril(np.abs(units @ units.conj().T) > 1 - 1e-5, -1).any(axis=1)))


def deliver(result: Learned, output: PathLike | None) -> Learned:
    """Warn of a floor that could not be met, and write the codebook."""
    floor = result.codebook.provenance.get("coverage_floor")
    if floor is not None and not floor["met"] and result.codebook.hardware.source != "unknown":
        _log.warning(
            "only %s of the sector's directions reach the coverage floor; use more beams, or a lower `floor=`",
            percent(floor["share"]),
        )
    if output is not None:
        write_codebook(result.codebook, output)
    return result
