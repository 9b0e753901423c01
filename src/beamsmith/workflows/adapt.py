"""`adapt`: keep a deployed codebook up to date, from logs or on a live radio."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.checkpoints import held
from beamsmith.core.errors import InputError, name_of, naming
from beamsmith.core.files import PathLike, check_writable, reading
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.tables import WORKBOOK_SUFFIXES
from beamsmith.learn.adaptation.monitor import Monitor, Upkeep, keep_up
from beamsmith.learn.adaptation.storage import CODEBOOK, STATE, SWEEP, read_monitor, write_monitor
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs import read_reports
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import Reports

_ASKS = {
    "routine": "log routine reports on the {beams} deployed beams in {codebook}",
    "probing": "sweep the {beams} probes in {sweep}, and log about {users} users",
    "trial": "sweep the {beams} old and new beams in {sweep}, and log about {users} other users",
}


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The state in `folder` after a call, and what each step of that call found."""

    folder: Path
    watch: Monitor
    messages: tuple[str, ...]
    deployed: bool = False

    def text(self) -> str:
        paths = {"codebook": self.folder / CODEBOOK, "sweep": self.folder / SWEEP}
        ask = _ASKS[self.watch.stage].format(beams=len(self.watch.sweep), users=self.watch.users_wanted, **paths)
        return "\n".join([*self.messages, f"Next: {ask}."])

    def to_json(self) -> dict[str, Any]:
        watch = self.watch
        return {
            "outcome": watch.outcome,
            "deploy": self.deployed,
            "messages": self.messages,
            "codebook": self.folder / CODEBOOK,
            "next": {
                "stage": watch.stage,
                "sweep": self.folder / SWEEP,
                "beams": len(watch.sweep),
                "users": watch.users_wanted,
            },
            "steps": watch.steps,
            "reports": watch.reports,
        }


@guarding_inputs()
@one_blas_thread()
def adapt(
    folder: PathLike,
    reports: Reports | PathLike | None = None,
    *,
    codebook: Codebook | PathLike | None = None,
    settings: Upkeep | None = None,
    log: LogOptions | None = None,
) -> Adaptation:
    """Take in the log of the sweep that `folder` last asked for, and say what to sweep next.

    The first call gives the deployed `codebook` and any `settings`. With no `reports`, nothing changes.
    The same log given twice in a row counts once, so a call that was interrupted can simply be repeated.
    """
    check_writable(Path(folder, STATE))
    with held(folder):
        watch = _opened(Path(folder), codebook, settings)
        if reports is not None:
            fingerprint = _fingerprint(reports, log)
            if fingerprint != watch.last_log:
                levels = reports if isinstance(reports, Reports) else read_reports(reports, _logged(watch), log)
                with naming(name_of(reports, "the reports")):
                    _check_stage(watch, levels)
                    watch = replace(watch.after(levels), last_log=fingerprint)
        write_monitor(watch, folder)
    return Adaptation(Path(folder), watch, (watch.message,), watch.outcome == "deployed")


@guarding_inputs()
@one_blas_thread()
def adapt_on_radio(
    folder: PathLike,
    radio: Radio,
    users: int,
    *,
    codebook: Codebook | PathLike | None = None,
    settings: Upkeep | None = None,
) -> Adaptation:
    """Make one check on a radio that can ask users 0 to `users` − 1, and see any change through.

    The state is stored after each sweep. If the result says `deployed`, load its `watch.deployed`.
    """
    with held(folder):
        steps = [_opened(Path(folder), codebook, settings)]
        for watch in keep_up(radio, steps[0], users):
            write_monitor(watch, folder)
            steps.append(watch)
    deployed = any(step.outcome == "deployed" for step in steps)
    return Adaptation(Path(folder), steps[-1], tuple(step.message for step in steps[1:]), deployed)


def _opened(folder: Path, codebook: Codebook | PathLike | None, settings: Upkeep | None) -> Monitor:
    if (folder / STATE).exists():
        if codebook is not None or settings is not None:
            raise InputError(f"{folder}: already watches a codebook; leave out `codebook=` and the settings")
        return read_monitor(folder)
    if codebook is None:
        raise InputError(f"{folder}: holds no {STATE}; start by giving the deployed codebook with `codebook=`")
    for name in (CODEBOOK, SWEEP):
        if (folder / name).exists():
            raise InputError(f"{folder / name}: would be overwritten; choose a folder of its own for the state")
    if isinstance(codebook, Codebook):
        return Monitor(codebook, settings or Upkeep())
    if Path(codebook).suffix.lower() in (".csv", ".npy", ".npz", *WORKBOOK_SUFFIXES):
        raise InputError(f"{codebook}: does not say what its array is; convert it to .json with `beamsmith export`")
    deployed = read_beams(codebook)
    with reading(codebook, "a codebook"):
        return Monitor(deployed, settings or Upkeep())


def _logged(watch: Monitor) -> Codebook | int:
    """Return the beams that the next log may name."""
    return watch.deployed.predictor.beams if watch.stage == "routine" and watch.deployed.prediction else watch.sweep


def _fingerprint(reports: Reports | PathLike, options: LogOptions | None) -> str:
    if isinstance(reports, Reports):
        return hashlib.sha256(reports.rsrp_dbm.tobytes()).hexdigest()
    with reading(reports, "a log") as file, file.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha256(repr(options or LogOptions()).encode())).hexdigest()


def _check_stage(watch: Monitor, reports: Reports) -> None:
    """A routine log would pass for a longer sweep in which the other beams went unreported."""
    beams = (
        watch.deployed.predictor.beams if watch.deployed.prediction and watch.stage == "trial" else len(watch.deployed)
    )
    if reports.beams == len(watch.sweep) > beams and not reports.reported[:, beams:].any():
        raise InputError(
            f"names no beam past {beams - 1}, so it looks like a routine log; "
            f"the {watch.stage} sweep of {len(watch.sweep)} beams is what is wanted now"
        )
