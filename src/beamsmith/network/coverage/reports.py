"""The multi-cell log that a simulated network's users would send."""

from dataclasses import replace

import numpy as np

from beamsmith.channel.channel_set import RSRP_SUBCARRIERS
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Ints, from_db, to_db
from beamsmith.core.progress import progress
from beamsmith.learn.joint.spectra import CellReports
from beamsmith.network.coverage.sweeps import at_full_power, full_sweep, noise_dbm, ssb_snr_per_gain
from beamsmith.network.links.survey import Survey
from beamsmith.radio.receiver import Receiver

_FAINTEST_SNR_DB = -6.0  # the least at which TS 38.133 asks a user to find an SSB
_DYNAMIC_RANGE_DB = 30.0  # a cell this far below a user's best is drowned by it


def simulated_reports(
    survey: Survey, places: Ints, rng: np.random.Generator, probes: Codebook | None = None
) -> list[CellReports]:
    """Return what users at these `places`, in rising order, report of every sector's full sweep, or of `probes`.

    A report is in whole dB, from one symbol of an SSB. A user reports the beams that it can find, of any cell.
    """
    scenario, layout = survey.scenario, survey.layout
    receiver = Receiver(snr_db=0.0, samples=RSRP_SUBCARRIERS, median_rsrp_dbm=0.0, step_db=0.0)
    cells, best_dbm = {}, np.full(len(survey.places), -np.inf)
    with progress("Collecting reports", layout.sectors) as advance:
        for sector in np.argsort(layout.mast, kind="stable").tolist():
            sent = probes or full_sweep(scenario, sector)
            reached, users = survey.users(sector, among=places)
            snr = users.power(at_full_power(scenario, sent.radiated_weights)) * ssb_snr_per_gain(scenario)
            measured = from_db(receiver.rsrp_dbm(snr, rng)) - 1  # a receiver takes its own noise off
            found = np.minimum(measured, 2 * snr) >= from_db(_FAINTEST_SNR_DB)
            rsrp_dbm = np.rint(to_db(np.where(found, measured, np.nan)) + noise_dbm(scenario)).astype(np.float16)
            best_dbm[reached] = np.fmax(best_dbm[reached], np.fmax.reduce(rsrp_dbm, axis=1))
            cells[sector] = CellReports(reached, rsrp_dbm, sent)
            advance(1)

    def audible(cell: CellReports) -> CellReports:
        kept = np.fmax.reduce(cell.rsrp_dbm, axis=1) >= best_dbm[cell.users] - _DYNAMIC_RANGE_DB
        return replace(cell, users=cell.users[kept], rsrp_dbm=cell.rsrp_dbm[kept])

    return [audible(cells[sector]) for sector in range(layout.sectors)]
