"""A radio that keeps every measurement on disk, so that a run on real hardware can be resumed."""

import logging
from dataclasses import replace

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.checkpoints import Checkpoint
from beamsmith.core.compiled import chunks
from beamsmith.core.errors import BeamsmithError, InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.core.progress import progress
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import Reports

_log = logging.getLogger("beamsmith")
_PER_USER = ("positions_m", "time_s")


class InstrumentError(BeamsmithError):
    """The hardware did not answer. What it had measured is in the journal."""


class JournalledRadio(Radio):
    """Sends beams through `radio` a few at a time, and writes each answer to `folder` before it asks for the next.

    Run the same program again with the same seed and folder, and it is given the stored answers, then new ones.
    An `OSError` from the hardware, such as a timeout, is tried `retries` more times. `radio` must list the same users
    in the same order for every beam. If users report only their strongest beams, make `beams_per_step` the whole sweep.
    This radio's budget counts all that the learner used; `radio`'s counts what went on air in this run.
    """

    def __init__(self, radio: Radio, folder: PathLike, beams_per_step: int = 1, retries: int = 2) -> None:
        check_range("the number of beams per step", beams_per_step, 1, np.inf)
        check_range("the number of retries", retries, 0, 1000)
        super().__init__(radio.array)
        self._radio, self._beams_per_step, self._retries = radio, beams_per_step, retries
        self._journal = Checkpoint(folder, {"array": radio.array.to_json(), "beams_per_step": beams_per_step})
        self.reported, self._steps = radio.reported, 0

    def sweep(self, weights: Complexes, users: Ints | None) -> Reports:
        parts: list[Reports] = []
        with progress("Measuring beams", len(weights)) as advance:
            for step, beams in enumerate(chunks(len(weights), self._beams_per_step), self._steps):
                parts.append(self._answer(f"step-{step:06}", weights[beams], users, parts[0].users if parts else None))
                advance(parts[-1].beams)
        self._steps += len(parts)  # only now, so that a caller who catches a failure and asks again also resumes
        return replace(parts[0], rsrp_dbm=np.hstack([part.rsrp_dbm for part in parts]))

    def _answer(self, step: str, weights: Complexes, users: Ints | None, expected_users: int | None) -> Reports:
        asked = np.array([-1]) if users is None else users
        if (stored := self._journal.load(step)) is not None:
            same_beams = stored["weights"].shape == weights.shape and np.allclose(stored["weights"], weights)
            if not same_beams or not np.array_equal(stored["users"], asked):
                raise InputError(
                    f"{self._journal.folder}: {step} holds other beams or users than this run asks for; "
                    "use the same seed and settings as before, or choose another folder"
                )
            return Reports(stored["rsrp_dbm"], stored.get("positions_m"), stored.get("time_s"))
        reports = self._measure(weights, users)
        if expected_users not in (None, reports.users):
            raise InputError(f"the radio listed {expected_users} users for one beam, and {reports.users} for another")
        known: dict[str, Floats] = {
            name: values for name in _PER_USER if (values := getattr(reports, name)) is not None
        }
        self._journal.save(step, {"weights": weights, "users": asked, "rsrp_dbm": reports.rsrp_dbm, **known})
        return reports

    def _measure(self, weights: Complexes, users: Ints | None) -> Reports:
        for _ in range(self._retries):
            try:
                return self._radio.measure(weights, users)
            except OSError as error:
                _log.warning("The radio failed (%s); trying again", error)
        try:
            return self._radio.measure(weights, users)
        except OSError as error:
            raise InstrumentError(
                f"the radio failed: {error}; its measurements so far are in {self._journal.folder}, "
                "and running this again goes on from there"
            ) from error
