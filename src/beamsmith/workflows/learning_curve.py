"""The file that holds a learner's curve of quality against measurements."""

from collections.abc import Sequence
from pathlib import Path

from beamsmith.antenna.phases import weights_of
from beamsmith.channel.covariance import Covariances
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_writable
from beamsmith.io.tables import write_csv
from beamsmith.learn.registry import mean_loss_db
from beamsmith.learn.runs import Milestone

_FIGURE_SUFFIXES = (".svg", ".pdf", ".png")


def check_curve_file(path: PathLike | None, *other_outputs: PathLike | None) -> None:
    """Refuse, before the work starts, a name that `write_learning_curve` could not write."""
    check_writable(path, *other_outputs)
    if path is not None and Path(path).suffix.lower() not in (".csv", *_FIGURE_SUFFIXES):
        raise InputError(f"{path}: a learning curve's name must end in .csv, {', '.join(_FIGURE_SUFFIXES)}")


def write_learning_curve(milestones: Sequence[Milestone], bits: int, held_out: Covariances, path: PathLike) -> None:
    """Write the held-out loss against the measurements spent, as a table or a figure, as the name says."""
    check_curve_file(path)
    rows = [(m.transmissions, m.reports, mean_loss_db(held_out, weights_of(m.phase_indices, bits))) for m in milestones]
    if Path(path).suffix.lower() == ".csv":
        write_csv(path, ["transmissions", "reports", "held_out_mean_loss_db"], rows)
        return
    from beamsmith.report.style import new_figure, save_figure

    with new_figure() as (figure, (axes,)):
        axes.plot([row[0] for row in rows], [row[2] for row in rows], marker=".")
        axes.set(xlabel="Beam transmissions", ylabel="Mean loss of held-out users (dB)")
    save_figure(figure, path)
