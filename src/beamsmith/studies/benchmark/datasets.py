"""Labelled data sets for beam prediction, and their file."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.raytrace.tracks import Tracks
from beamsmith.channel.split import held_out_users, hold_out_blocks, neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Complexes, Floats, Ints, to_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_format, reading, to_json, write_npz
from beamsmith.learn.prediction.trial import as_reported
from beamsmith.radio.receiver import Receiver

FORMAT = "beamsmith-dataset"
VERSION = 1
SPLITS = ("train", "validation", "test")
_VALIDATION_SHARE = 0.15  # of the blocks that are not held out
_MOST_LEVELS = 50_000_000
_FAINTEST = 1e-20


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row for each sample. `docs/reference/outputs.md` describes the arrays, under these names."""

    swept_rsrp_dbm: Floats
    swept_reported_dbm: Floats
    serving_rsrp_dbm: Floats
    serving_true_dbm: Floats
    bound_dbm: Floats
    best_beam: Ints
    positions_m: Floats
    track: Ints
    time_s: Floats
    block: Ints
    split: NDArray[np.str_]
    swept_weights: Complexes
    serving_weights: Complexes
    settings: dict[str, Any]

    def part(self, split: str) -> Self:
        """Return the samples of "train", "validation" or "test"."""
        if split not in SPLITS:
            raise InputError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
        rows = self.split == split
        per_sample = (name for name in vars(self) if name not in ("swept_weights", "serving_weights", "settings"))
        return replace(self, **{name: getattr(self, name)[rows] for name in per_sample})

    def to_json(self) -> dict[str, Any]:
        return {
            "samples": len(self.split),
            "tracks": len(np.unique(self.track)),
            **{name: int(np.sum(self.split == name)) for name in SPLITS},
            "swept_beams": len(self.swept_weights),
            "serving_beams": len(self.serving_weights),
        }

    def text(self) -> str:
        counts = self.to_json()
        moving = " on {tracks:,} tracks" if counts["tracks"] < counts["samples"] else ""
        return (
            "{samples:,} samples" + moving + ": {train:,} to train, {validation:,} to validate and {test:,} to test. "
            "Each has the levels of {swept_beams} swept beams, and the best of {serving_beams} serving beams."
        ).format(**counts)


def label(
    channels: ChannelSet,
    tracks: Tracks | None,
    swept: Codebook,
    serving: Codebook,
    receiver: Receiver,
    rng: np.random.Generator,
    settings: dict[str, Any],
) -> Dataset:
    """Measure both sets of beams for every user who has a signal. With `tracks`, the users are their steps in order."""
    check_range("samples × beams", channels.users * (len(swept) + len(serving)), 1, _MOST_LEVELS)
    steps = 1 if tracks is None else tracks.steps
    track, step = np.divmod(np.arange(channels.users), steps)
    # A track goes whole to the side of its middle step.
    middles = channels if tracks is None else channels.subset(step == steps // 2)
    blocks, held_out = neighbour_blocks(middles.users, middles.positions_m)[track], held_out_users(middles)[track]
    users = covariances_of(channels)
    heard = users.bound > 0
    if not ((heard & held_out).any() and (heard & ~held_out).any()):
        raise InputError("a data set needs users with a signal on both sides of the split")
    split = np.where(held_out, 2, 0)
    split[~held_out] = hold_out_blocks(blocks[~held_out], _VALIDATION_SHARE)
    users, unit_power = users.subset(heard), np.median(users.element_power[heard & ~held_out])
    swept_power, serving_power = (users.power(beams.weights) / unit_power for beams in (swept, serving))
    unrounded = replace(receiver, step_db=0, reported=None)
    swept_dbm, serving_dbm = (unrounded.rsrp_dbm(power, rng) for power in (swept_power, serving_power))

    def true_dbm(power: Floats) -> Floats:
        return (to_db(np.maximum(power, _FAINTEST)) + receiver.median_rsrp_dbm).astype(np.float32)

    places_m = np.full((channels.users, 3), np.nan) if channels.positions_m is None else channels.positions_m
    return Dataset(
        swept_rsrp_dbm=np.rint(swept_dbm).astype(np.float32),
        swept_reported_dbm=as_reported(swept_dbm, receiver.reported).astype(np.float32),
        serving_rsrp_dbm=np.rint(serving_dbm).astype(np.float32),
        serving_true_dbm=true_dbm(serving_power),
        bound_dbm=true_dbm(users.bound / unit_power),
        best_beam=serving_power.argmax(axis=1),
        positions_m=places_m[heard],
        track=track[heard],
        time_s=step[heard] * (0.0 if tracks is None else tracks.interval_ms / 1e3),
        block=blocks[heard],
        split=np.array(SPLITS)[split[heard]],
        swept_weights=swept.weights,
        serving_weights=serving.weights,
        settings=json.loads(to_json(settings | {"users_without_signal": np.sum(~heard)})),
    )


def write_dataset(dataset: Dataset, path: PathLike) -> None:
    write_npz(path, {"format": FORMAT, "version": VERSION, **vars(dataset), "settings": to_json(dataset.settings)})


def read_dataset(path: PathLike) -> Dataset:
    """Read a file from `make_dataset`. `numpy.load` reads it too."""
    with reading(path, "a data set") as file, file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
        check_format(stored, FORMAT, VERSION)
        arrays: dict[str, Any] = {field.name: stored[field.name] for field in fields(Dataset)}
        return Dataset(**arrays | {"settings": json.loads(str(arrays["settings"]))})
