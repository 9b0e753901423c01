"""Put beams on the array and the device that a user describes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.antenna.array_files import build_array, read_calibration
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.options import ArrayOptions
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.device import Device, parse_element_order
from beamsmith.codebook.evaluate.origin import reshaped
from beamsmith.codebook.formats.options import DeviceOptions
from beamsmith.codebook.formats.storage import read_codebook
from beamsmith.core.errors import InputError


def with_device(codebook: Codebook, options: DeviceOptions) -> Codebook:
    """Return the same beams for a device with this element order, phase sign and calibration, fixed from now on."""
    return replace(on_device(codebook, options), device_fixed=True)


def on_device(codebook: Codebook, options: DeviceOptions) -> Codebook:
    """Return the same beams, with whatever element order, phase sign and calibration `options` give."""
    if options.calibration is not None and Path(options.calibration).suffix.lower() == ".json":
        return _as_earlier(codebook, options.calibration, replace(options, calibration=None))
    order = codebook.device.element_order
    if options.element_order is not None:
        order = parse_element_order(options.element_order, codebook.array)
    sign = codebook.device.phase_sign if options.phase_sign is None else options.phase_sign
    hardware = codebook.hardware
    if options.calibration is not None:
        # Offsets are measured port by port, and are physical phases whichever way the settings turn.
        hardware = Hardware(Device(order).meant(read_calibration(options.calibration, codebook.array.elements)))
    return replace(codebook, device=Device(order, sign), hardware=hardware)


def _as_earlier(codebook: Codebook, path: str, options: DeviceOptions) -> Codebook:
    """Take over what an earlier codebook knows of the hardware, which holds only with its element order and sign."""
    earlier = read_codebook(path)
    ours, theirs = codebook.array.positions_wavelengths, earlier.array.positions_wavelengths
    if ours.shape != theirs.shape or np.ptp(ours - theirs, axis=0).max() > 0.01:
        raise InputError(f"{path}: is for the array {earlier.array}, whose elements are not placed as these are")
    if earlier.hardware.source == "unknown":
        raise InputError(f"{path}: holds no calibration, because its reports confirmed no model of the array")
    if on_device(earlier, options).device != earlier.device:
        raise InputError(f"{path}: was made for a device with {earlier.device}, and its calibration holds only so")
    return replace(codebook, device=earlier.device, hardware=earlier.hardware)


def adjusted(own: Codebook, like: Codebook | None, array: ArrayOptions, device: DeviceOptions) -> Codebook:
    """Apply the options to beams that came with their own array and device."""
    drawn = build_array(array, own.array) or own.array
    for other in (drawn, like.array if like else drawn):
        if other.elements != own.array.elements:
            raise InputError(f"has beams for {own.array.elements} elements, but the array has {other.elements}")
    if like and None not in (shapes := {drawn.grid_shape, like.array.grid_shape}) and len(shapes) > 1:
        raise InputError(f"has beams for the array {drawn}, not for {like.array}")
    result = on_device(replace(own, array=drawn), device)
    if result.device != own.device and (own.device != Device() or own.device_fixed):
        raise InputError(
            f"was made for a device with {own.device}, and probes and beams must be loaded alike; "
            "`element_order=` and `phase_sign=` are given once, to `beamsmith probes`"
        )
    return result


def as_installed(beams: Codebook, probes: Codebook) -> Codebook:
    """Return installed beams as the radio that sent `probes` loads them, within unit power.

    One radio loads both as they are written, so beams made for another order or sign are read in the probes'.
    """
    beams = adjusted(beams, probes, ArrayOptions(), DeviceOptions())
    beams = replace(beams, weights=beams.weights / np.linalg.norm(beams.weights, axis=1).max(initial=1))
    if beams.device == probes.device or (beams.device == Device() and not beams.device_fixed):
        return beams
    both = beams.swept_and_serving if beams.prediction else beams
    swept, serving = np.split(probes.device.meant(beams.device.written(both.weights)), [len(beams)])
    loaded = replace(beams, weights=swept).for_hardware_of(probes)
    return loaded.predicting(serving, beams.predictor) if beams.prediction else loaded


def with_bits(beams: Codebook, bits: int) -> Codebook:
    """Round the phases to another resolution."""
    step_db = beams.settings.gain_step_db if beams.settings else 0.0
    if (beams.is_tapered and not step_db) or beams.prediction:
        raise InputError("these beams have tapers, switched-off elements or a predictor, which `bits=` would lose")
    settings = Settings.nearest(beams.weights, bits, step_db)
    return reshaped(replace(beams, weights=settings.weights, bits=bits, settings=settings))
