"""`evaluate`: judge a codebook on held-out users."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.faults import with_recorded_faults
from beamsmith.channel.paths import Paths
from beamsmith.channel.split import held_out_users
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluation import Evaluation
from beamsmith.codebook.jury import Jury
from beamsmith.codebook.origin import Origin
from beamsmith.codebook.steering import steering_codebook
from beamsmith.codebook.storage import read_codebook
from beamsmith.core.arrays import Bools, to_db
from beamsmith.core.compiled import chunks
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_writable

_SAME_PLACE_WAVELENGTHS = 0.01


def evaluate(
    codebook: Codebook | PathLike,
    channels: ChannelSet | PathLike,
    *,
    against: Codebook | PathLike | None = None,
    report: PathLike | None = None,
    map_picture: PathLike | None = None,
    baselines: bool = False,
    array: AntennaArray | str | None = None,
    seed: int = 0,
) -> Evaluation:
    """Judge a codebook on the held-out users, against the installed one or else evenly spaced steering beams.

    `baselines` adds those that are fitted to the other users. `report` is an HTML page, which always has them.
    `map_picture` is the page's map as an SVG, PDF or PNG file. `array` replaces a channel file's own.
    If the codebook was learned through simulated faults, everything is judged through the same faults.
    """
    files = [given for given in (codebook, channels, against) if not isinstance(given, Codebook | ChannelSet)]
    check_writable(report, *files)
    check_writable(map_picture, report, *files)
    name, site_name = _name(codebook, "the codebook"), _name(channels, "the site")
    judged = _codebook(codebook)
    if isinstance(channels, ChannelSet):
        drawn = channels
    else:
        drawn = read_channels(channels, array or (judged.array if Path(channels).suffix == ".npy" else None))
    if map_picture is not None:
        _check_map(map_picture, drawn, site_name)

    notes: list[str] = []
    judged = _suited(judged, name, drawn, site_name, notes)
    installed = None
    if against is not None:
        installed = _suited(_codebook(against), _name(against, "the installed codebook"), drawn, site_name, notes)
    try:
        site, origin = with_recorded_faults(drawn, judged.provenance), Origin.of(judged)
        if site is not drawn:
            notes.append("All codebooks are judged through the simulated array faults that this one was learned with.")
        jury = Jury.of(site)
        result = _judge(judged, origin, installed, site, jury, notes, seed)
    except InputError as error:
        raise InputError(f"{name} on {site_name}: {error}") from error

    if baselines or report is not None:
        from beamsmith.workflows.baselines import with_baselines

        result = with_baselines(result, site, jury, report is not None, seed)
    if report is not None or map_picture is not None:
        _draw(result, site, f"Evaluation of {Path(name).name} on {Path(site_name).name}", report, map_picture)
    return result


def _name(given: Codebook | ChannelSet | PathLike, otherwise: str) -> str:
    return otherwise if isinstance(given, Codebook | ChannelSet) else str(given)


def _codebook(given: Codebook | PathLike) -> Codebook:
    return given if isinstance(given, Codebook) else read_codebook(given)


def _check_map(picture: PathLike, site: ChannelSet, site_name: str) -> None:
    from beamsmith.report.style import figure_format

    figure_format(picture)
    if site.positions_m is None:
        raise InputError(f"{site_name}: has no `positions_m`, so no map can be drawn")


def _suited(codebook: Codebook, name: str, site: ChannelSet, site_name: str, notes: list[str]) -> Codebook:
    """Refuse beams for another array, and give every beam the same transmit power."""
    ours, theirs = codebook.array, site.array
    both_grids = ours.grid_shape and theirs.grid_shape
    if ours.elements != theirs.elements or (both_grids and ours.grid_shape != theirs.grid_shape):
        raise InputError(f"{name}: its beams are for an array of {ours}, but {site_name} has {theirs}")
    if np.ptp(ours.positions_wavelengths - theirs.positions_wavelengths, axis=0).max() > _SAME_PLACE_WAVELENGTHS:
        notes.append(f"The elements of {name} are not placed as those of {site_name} are, which were used.")
    weights = codebook.weights / np.abs(codebook.weights).max(axis=1, keepdims=True)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    if not np.allclose(weights, codebook.weights, rtol=1e-3):
        notes.append(f"The beams of {name} were each scaled to unit transmit power, so that codebooks compare fairly.")
    return replace(codebook, weights=weights, array=theirs)


def _judge(
    codebook: Codebook,
    origin: Origin,
    installed: Codebook | None,
    site: ChannelSet,
    jury: Jury,
    notes: list[str],
    seed: int,
) -> Evaluation:
    floor = origin.floor(site.array.elements, site.errors.factors if site.errors else None)
    others = {} if installed is None else {"installed": installed}
    others["steering"] = steering_codebook(site.array, len(codebook), codebook.bits, floor.sector)
    quality = jury.quality(codebook, seed)
    held_out = held_out_users(site)
    held_out_silent = int(held_out.sum()) - jury.users.users
    return Evaluation(
        codebook,
        origin,
        quality,
        float(np.mean(to_db(jury.users.bound / jury.users.element_power) - quality.loss_db)),
        {key: jury.rival(other, quality, seed) for key, other in others.items()},
        floor,
        users=site.users,
        held_out_users=int(held_out.sum()),
        users_without_signal=held_out_silent + int((_without_channel(site) & ~held_out).sum()),
        held_out_without_signal=held_out_silent,
        notes=tuple(notes),
    )


def _without_channel(site: ChannelSet) -> Bools:
    """Mark the users who have no ray or an all-zero matrix, without computing their channels."""
    if isinstance(site.source, Paths):
        return np.bincount(site.source.user_of_ray, site.source.gain.any(axis=(1, 2)), site.users) == 0
    return np.asarray(~site.source.reshape(site.users, -1).any(axis=1))


def _draw(result: Evaluation, site: ChannelSet, title: str, report: PathLike | None, picture: PathLike | None) -> None:
    from beamsmith.report.codebook_page import evaluation_page
    from beamsmith.report.page import write_page
    from beamsmith.report.site_figure import MAX_DRAWN_USERS, NO_SIGNAL, ServedUsers, site_figure
    from beamsmith.report.style import save_figure

    served = None
    if site.positions_m is not None:
        drawn = np.random.default_rng(0).permutation(site.users)[:MAX_DRAWN_USERS]
        users = covariances_of(site.subset(drawn))
        best = [users.subset(part).power(result.codebook.weights).argmax(axis=1) for part in chunks(users.users, 1024)]
        beam = np.where(users.bound > 0, np.concatenate(best), NO_SIGNAL)
        served = ServedUsers(site.positions_m[drawn], beam, site.site_map, site.orientation)
        if picture is not None:
            save_figure(site_figure(result.codebook, served, result.floor.calibration), picture)
    if report is not None:
        write_page(evaluation_page(result, served, title), report)
