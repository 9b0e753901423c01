"""Make sure that a codebook and a site's channels describe the same hardware. What is assumed goes into `notes`."""

from dataclasses import replace

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.faults import with_faults
from beamsmith.channel.paths import Paths
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.errors import InputError

_SAME_PLACE_WAVELENGTHS = 0.01


def suited_to(site: ChannelSet, site_name: str, codebook: Codebook, name: str, notes: list[str]) -> Codebook:
    """Refuse beams for another array, and keep them within unit transmit power, as the bound is."""
    ours, theirs = codebook.array, site.array
    both_grids = ours.grid_shape and theirs.grid_shape
    if ours.elements != theirs.elements or (both_grids and ours.grid_shape != theirs.grid_shape):
        raise InputError(f"{name}: its beams are for an array of {ours}, but {site_name} has {theirs}")
    if codebook.is_separate and theirs.polarisations == 1:
        raise InputError(f"{name}: has separate weights for two polarisations, but {site_name} has only one")
    if np.ptp(ours.positions_wavelengths - theirs.positions_wavelengths, axis=0).max() > _SAME_PLACE_WAVELENGTHS:
        notes.append(f"The elements of {name} and {site_name} are placed differently. The latter's were used.")
    norms = np.linalg.norm(codebook.weights, axis=1)
    excess = max(norms.max(), 1.0)
    if excess > 1.001:
        notes.append(f"The beams of {name} were scaled down together to unit transmit power.")
    if (weakest := norms.min() / excess) < 0.99:
        notes.append(
            f"Beams of {name} send up to {-20 * np.log10(weakest):.1f} dB under full power, which counts as loss."
        )
    return replace(codebook, weights=codebook.weights / excess, array=theirs)


def through_hardware(site: ChannelSet, codebook: Codebook, notes: list[str]) -> ChannelSet:
    """Return the channels as the codebook's own array sees them.

    Ready-made matrices are taken to include the hardware's offsets. Rays include none.
    """
    faulty = with_faults(site, codebook.simulated_faults)
    if faulty is not site:
        notes.append("All codebooks are judged through the simulated array faults that this one was learned with.")
    if codebook.hardware.is_drawn or faulty.errors is not None or not isinstance(site.source, Paths):
        return faulty
    if codebook.hardware.source == "estimated":
        notes.append(
            "This codebook makes up for offsets between the elements that were estimated from reports, but these "
            "channels are those of a perfect array. If its hardware has such offsets, the figures here do not apply."
        )
        return site
    notes.append("All codebooks are judged through the measured calibration offsets that this one carries.")
    return replace(site, errors=codebook.hardware)
