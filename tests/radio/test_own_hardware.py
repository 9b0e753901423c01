"""The documented example drives a stand-in instrument on the loopback interface."""

import runpy
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.geometric import geometric_site
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.formats.storage import read_codebook
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.errors import InputError
from beamsmith.radio.journal import InstrumentError, JournalledRadio
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ARRAY = AntennaArray.parse("1x16")
BEAMS = steering_codebook(ARRAY, 6, 3).weights
ScpiRadio = runpy.run_path(EXAMPLES / "scpi_radio.py")["ScpiRadio"]


class StallingInstrument(runpy.run_path(EXAMPLES / "loopback_instrument.py")["Instrument"]):
    """Holds back its answers to the requests numbered in `stalls` until the next request has come."""

    def __init__(self, site):
        super().__init__(site, bits=3)
        self.radio = SimulatedRadio(site, np.random.default_rng(0), Receiver(snr_db=np.inf))
        self.requests, self.stalls = [], set()
        self.stalled, self.released = threading.Event(), threading.Event()

    def levels_dbm(self, phase_indices):
        self.released.set()
        self.requests.append(tuple(phase_indices))
        if len(self.requests) in self.stalls:
            self.released = released = threading.Event()
            self.stalled.set()
            released.wait(60)
        return super().levels_dbm(phase_indices)


@pytest.fixture(scope="module")
def site():
    return geometric_site(ARRAY, 200, np.random.default_rng(3), subcarriers=1)


@pytest.fixture
def instrument(site):
    with StallingInstrument(site) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def journalled(instrument, folder, timeout_s=30, **options):
    return JournalledRadio(ScpiRadio(ARRAY, 3, instrument.server_address, timeout_s), folder, **options)


def test_a_timeout_is_retried_and_the_late_answer_is_not_used(instrument, tmp_path):
    instrument.stalls = {3}
    reports = journalled(instrument, tmp_path, timeout_s=0.5).measure(BEAMS)
    assert np.array_equal(reports.rsrp_dbm, instrument.radio.measure(BEAMS).rsrp_dbm)
    assert len(instrument.requests) >= 7


def test_after_giving_up_the_run_resumes_where_it_stopped(instrument, tmp_path):
    journalled(instrument, tmp_path).measure(BEAMS[:2])
    instrument.stalls = {3}
    with pytest.raises(InstrumentError, match=r"timed out.*goes on from there"):
        journalled(instrument, tmp_path, timeout_s=0.3, retries=0).measure(BEAMS)
    assert instrument.stalled.wait(30)
    resumed = journalled(instrument, tmp_path)
    assert np.array_equal(resumed.measure(BEAMS).rsrp_dbm, instrument.radio.measure(BEAMS).rsrp_dbm)
    assert (len(instrument.requests), resumed.budget.transmissions) == (7, 6)
    with pytest.raises(InputError, match="other beams"):
        journalled(instrument, tmp_path).measure(BEAMS[::-1])


def test_the_example_survives_being_killed(instrument, site, tmp_path):
    line = [sys.executable, EXAMPLES / "scpi_radio.py", *map(str, instrument.server_address), "--timeout", "60"]
    instrument.stalls = {20}
    with subprocess.Popen(line, cwd=tmp_path) as process:
        reached = instrument.stalled.wait(60)
        process.kill()
    assert reached
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "29 beams were sent in this run" in done.stdout
    assert len(instrument.requests) - 1 == len(set(instrument.requests)) == 48
    users = covariances_of(site)
    learned, steered = (
        loss_db(users, c.weights) for c in (read_codebook(tmp_path / "codebook.json"), steering_codebook(ARRAY, 4, 3))
    )
    assert learned.mean() < steered.mean() - 2
