"""`beamsmith channels`: one channel file from any source."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beamsmith.antenna.array_files import read_calibration
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.imports.sources import read_source, warn_if_facing_away
from beamsmith.channel.options import ChannelOptions, SourceOptions
from beamsmith.channel.paths import Paths
from beamsmith.channel.storage import check_channel_output, checked, write_channels
from beamsmith.codebook.device import Device, parse_element_order
from beamsmith.codebook.evaluate.verdict import counted
from beamsmith.codebook.formats.options import DeviceOptions
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.core.guard import guarding_inputs


@dataclass(frozen=True, eq=False)
class ImportedChannels:
    """The channels, and what kind of source they came from."""

    channels: ChannelSet
    kind: str

    def to_json(self) -> dict[str, Any]:
        channels, source = self.channels, self.channels.source
        return {
            "source": self.kind,
            "users": channels.users,
            "users_without_signal": int((~channels.has_signal).sum()),
            "los_users": None if channels.los is None else int(channels.los.sum()),
            "rays": len(source.gain) if isinstance(source, Paths) else None,
            "array": str(channels.array),
            "user_antennas": channels.user_shape[1],
            "subcarriers": channels.user_shape[0],
            "frequency_hz": channels.frequency_hz,
        }

    def text(self) -> str:
        facts = self.to_json()
        silent = f", {count:,} of them with no signal" if (count := facts["users_without_signal"]) else ""
        rays = f", with {facts['rays']:,} rays" if facts["rays"] is not None else ""
        carrier = f" at {facts['frequency_hz'] / 1e9:g} GHz" if facts["frequency_hz"] else ""
        return (
            f"{self.kind} gave {counted(facts['users'], 'user')}{silent}{rays}. "
            f"The array is {facts['array']}, on {counted(facts['subcarriers'], 'subcarrier')}{carrier}."
        )


@guarding_inputs()
def import_channels(
    source: Any,
    output: PathLike | None = None,
    *,
    array: str | None = None,
    layout: ChannelOptions | None = None,
    options: SourceOptions | None = None,
    device: DeviceOptions | None = None,
    seed: int = 0,
) -> ImportedChannels:
    """Make channels from `source`, and write them to `output` (.npz) if it is given.

    `source` is a DeepMIMO folder; a file of Sionna's arrays, a matrix, rays or Wireless InSite paths; "uma" or "umi"
    for TR 38.901; a `sionna.rt.Paths`; or Sionna's pair (a, tau). `array` is short for `layout.array`.
    """
    layout, options, device = layout or ChannelOptions(), options or SourceOptions(), device or DeviceOptions()
    check_channel_output(output)
    rng = np.random.default_rng(seed)
    channels, kind = read_source(source, replace(layout, array=array or layout.array), options, rng)
    channels = _on_device(channels, device)
    if options.users is not None and options.users != channels.users:
        check_range("`users=`", options.users, 1, channels.users)
        channels = checked(channels.subset(np.sort(rng.choice(channels.users, options.users, replace=False))))
    warn_if_facing_away(channels)
    if output is not None:
        write_channels(channels, output)
    return ImportedChannels(channels, kind)


def _on_device(channels: ChannelSet, options: DeviceOptions) -> ChannelSet:
    """Bring matrices from another convention into ours, and give the simulated array its measured offsets."""
    array = channels.array
    order = None if options.element_order is None else parse_element_order(options.element_order, array)
    device = Device(order, 1 if options.phase_sign is None else options.phase_sign)
    if not isinstance(channels.source, Paths):
        channels = replace(channels, source=np.ascontiguousarray(device.meant(channels.source)))
    elif device.phase_sign != 1 or (device.element_order and options.calibration is None):
        raise InputError("rays have no element order or phase sign; give those to `beamsmith probes` or `export`")
    if options.calibration is None:
        return channels
    factors = Device(order).meant(read_calibration(options.calibration, array.elements))
    return replace(channels, errors=Hardware(factors, np.zeros((array.elements, 3))))
