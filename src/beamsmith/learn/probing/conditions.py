"""Check that beams keep the goal's conditions, and say what they reached."""

from dataclasses import asdict
from typing import Any

import numpy as np

from beamsmith.antenna.elements import ISOTROPIC
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.codebook.optimise.ceilings import KINDS, Ceilings
from beamsmith.core.arrays import Complexes
from beamsmith.core.errors import InputError
from beamsmith.learn.probing.goal import Goal

_REMEDIES = {
    "sidelobe": "raise `sidelobe_db=`",
    "EIRP": "lower `power_dbm=`",
    "null": "raise `null_gain_db=`, or narrow `null_width_deg=`",
}


def check_limits(ceilings: Ceilings, weights: Complexes, subject: str, numbers: tuple[int, ...]) -> None:
    excess_db = ceilings.excess_db(weights)
    if excess_db.any():
        beam, kind = np.unravel_index(excess_db.argmax(), excess_db.shape)
        gains = "" if ceilings.limits.gain_step_db else "; gain control, with `gain_step_db=`, would help too"
        raise InputError(
            f"{subject.format(numbers[beam])} {KINDS[kind]} level is {excess_db.max():.2f} dB over the limit, so "
            f"{_REMEDIES[KINDS[kind]]}{gains}"
        )


def conditions_record(
    codebook: Codebook, users: Covariances, goal: Goal, ceilings: Ceilings | None, strict: bool
) -> dict[str, Any]:
    """Return what was asked beside what was reached. If `strict`, refuse beams that fall short."""
    record: dict[str, Any] = {"kept_beams": list(goal.keep)}
    if ceilings is not None:
        if strict:
            subject = "no beams were found that keep the limits: at best, beam {}'s"
            check_limits(ceilings, codebook.weights, subject, tuple(range(len(codebook))))
        worst = (float(level) if np.isfinite(level) else None for level in ceilings.levels_db(codebook.weights).max(0))
        record["limits"] = asdict(goal.limits)
        record["reached"] = dict(zip(("sidelobe_db", "peak_gain_dbi", "null_gain_db"), worst, strict=True))
    if goal.no_harm and goal.installed:
        new_db, old_db = (loss_db(users, codebook.hardware.driven(book.weights)) for book in (codebook, goal.installed))
        harmed = float(np.mean(new_db - old_db > goal.no_harm.loss_db + 1e-3))
        if strict and harmed > goal.no_harm.share:
            raise InputError(
                f"no beams were found that do no harm: at best, {percent(harmed)} of the users lose over "
                f"{goal.no_harm.loss_db:g} dB to the installed beams; raise `beams=`, or allow more in `no_harm=`"
            )
        record["no_harm"] = asdict(goal.no_harm) | {"harmed_share": harmed}
    return record


def condition_sentences(codebook: Codebook) -> list[str]:
    """Put the codebook's `conditions_record` into words."""
    if not (record := codebook.provenance.get("conditions")):
        return []
    limits, reached, found = codebook.purpose.limits, record.get("reached", {}), []
    if kept := record["kept_beams"]:
        found.append(f"These installed beams were kept as they are: {', '.join(map(str, kept))}.")
    if harm := record.get("no_harm"):
        found.append(
            f"Of the users it was fitted to, {percent(harm['harmed_share'])} lose over {harm['loss_db']:g} dB to the "
            f"installed beams, where {percent(harm['share'])} were allowed to."
        )
    if limits.sidelobe_db and reached["sidelobe_db"] is not None:
        found.append(f"The worst sidelobe is {reached['sidelobe_db']:.1f} dB.")
    if limits.power_dbm is not None:
        found.append(f"The highest EIRP is {limits.power_dbm + reached['peak_gain_dbi']:.1f} dBm.")
        found += ["That is for isotropic elements; a real one adds its gain."] * (codebook.array.element == ISOTROPIC)
    if limits.nulls_deg:
        found.append(f"In the nulls, the gain over one element is at most {reached['null_gain_db']:.1f} dB.")
    return [" ".join(found)] if found else []
