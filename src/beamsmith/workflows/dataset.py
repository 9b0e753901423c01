"""`beamsmith dataset`: a labelled data set for beam prediction."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import AS_DRAWN
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.maps.reader import read_map
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.site import DEFAULT_ARRAY
from beamsmith.channel.raytrace.tracks import Tracks, trace_tracks
from beamsmith.codebook.formats.storage import read_codebook
from beamsmith.codebook.steering import steering_grid
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.learn.probing.goal import Goal
from beamsmith.radio.receiver import Receiver
from beamsmith.studies.benchmark.datasets import Dataset, label, write_dataset
from beamsmith.studies.benchmark.sites import FROZEN_SITES, SiteSource, read_site


@guarding_inputs()
def make_dataset(
    source: SiteSource,
    output: PathLike | None = None,
    *,
    beams: int = 8,
    bits: int = 3,
    oversampling: float = 1.0,
    codebook: PathLike | None = None,
    reported: int | None = 4,
    snr_db: float = 20.0,
    tracks: Tracks | None = None,
    site_deg: tuple[float, float] | None = None,
    mast: Mast | None = None,
    array: str | None = None,
    seed: int = 0,
) -> Dataset:
    """Label the users of a frozen site or of channels, or trace `tracks` at a frozen site or on a map at `site_deg`.

    The swept beams are widened ones, and the serving beams a steering grid with `oversampling` beams to a beamwidth.
    A `codebook` replaces the first, and with a predictor the second too. `mast` and `array` are for a map.

    The `.npz` file has `format` "beamsmith-dataset", `version`, `settings`, `swept_weights` and `serving_weights`.
    Its other arrays have a row for each sample.

    - `swept_rsrp_dbm` and `serving_rsrp_dbm` are noisy levels in whole dB, where the median user gets −85 dBm from one
      element. `swept_reported_dbm` is what a 5G device would report of them.
    - `best_beam` is the label: the strongest serving beam, counted from 0. `serving_true_dbm` holds the noiseless
      levels, and `bound_dbm` the level of a perfect beam.
    - `positions_m`, `track` and `time_s` place the sample. A track starts on a street and goes straight on.
    - `split` is "train", "validation" or "test". It never divides a track or a `block` of neighbours.
    """
    goal, receiver, rng = Goal(beams, bits), Receiver(snr_db, reported=reported), np.random.default_rng(seed)
    check_range("the SNR in dB", snr_db, -50, 200)
    check_range("the oversampling", oversampling, 0.25, 8)
    check_writable(output)
    if output is not None and Path(output).suffix.lower() != ".npz":
        raise InputError(f"{output}: a data set's name ends in .npz")
    if site_deg is None and (mast or array):
        raise InputError("a mast and an array are for a map, which needs `site_deg=`")
    if site_deg is not None and tracks is None:
        raise InputError("a map is for `tracks=`; for users who stand still, trace it first and give the channels")
    given = None if codebook is None else read_codebook(codebook).require_shared(f"{codebook}: a data set")
    name, channels = read_site(source) if tracks is None else _moving(source, tracks, site_deg, mast, array, rng)
    if given is not None and given.array.elements != channels.array.elements:
        raise InputError(f"{codebook}: has {given.array.elements} elements, but {name} has {channels.array.elements}")
    hardware = channels.errors or AS_DRAWN
    swept = given or widened_codebook(channels.array, goal.beams, bits, None, hardware)
    serving = swept.serving if swept.prediction else steering_grid(channels.array, swept.bits, oversampling, hardware)
    settings = {
        "source": name,
        "array": channels.array.to_json(),
        "frequency_hz": channels.frequency_hz,
        "bits": swept.bits,
        "receiver": asdict(receiver),
        "tracks": tracks and asdict(tracks),
        "seed": seed,
        "credit": channels.site_map.credit if channels.site_map else "",
    }
    dataset = label(channels, tracks, swept, serving, receiver, rng, settings)
    if output is not None:
        write_dataset(dataset, output)
    return dataset


def _moving(
    source: SiteSource,
    tracks: Tracks,
    site_deg: tuple[float, float] | None,
    mast: Mast | None,
    array: str | None,
    rng: np.random.Generator,
) -> tuple[str, ChannelSet]:
    if site_deg is not None and not isinstance(source, tuple):
        antenna = DEFAULT_ARRAY if array is None else AntennaArray.parse(array, element="back-baffled")
        return Path(source).name, trace_tracks(read_map(source, site_deg), mast or Mast(), antenna, tracks, rng)
    frozen = FROZEN_SITES.get(source) if isinstance(source, str) else None
    if frozen is None or frozen.district is None:
        traced = ", ".join(name for name, site in FROZEN_SITES.items() if site.district is not None)
        raise InputError(f"`tracks=` needs streets: give a map with `site_deg=`, or one of {traced}")
    channels = trace_tracks(generate_district(frozen.district), Mast(bearing_deg=0.0), frozen.array, tracks, rng)
    return str(source), frozen.on_its_hardware(channels)
