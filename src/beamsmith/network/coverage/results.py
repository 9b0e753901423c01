"""A network's coverage in one state, and beside another, as figures, layers and a table of sectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamsmith.channel.split import BLOCK_M, square_blocks
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.core.arrays import Bools
from beamsmith.core.intervals import Interval, p5_interval
from beamsmith.network.coverage.drive_test import Correction
from beamsmith.network.coverage.maps import CoverageMap
from beamsmith.network.links.survey import Survey

CHANGES = ("sinr_change_db", "rsrp_change_db", "throughput_change_mbps", "coverage_change")


class Layer(NamedTuple):
    """`values` are (places,) or (frames, places), with NaN for none.

    A `level` runs over `span`, or else over most of its values. A `change` is centred on zero. The values of a `sector`
    are sectors' numbers, and those of a `number` are any other labels.
    """

    title: str
    values: NDArray[Any]
    kind: Literal["level", "change", "sector", "number"] = "level"
    span: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class MappedState:
    """The map of the `beams` that this names, with these sectors `awake`."""

    beams: str
    awake: Bools
    map: CoverageMap

    @property
    def title(self) -> str:
        asleep = int((~self.awake).sum())
        return self.beams + f" and {asleep} sector{'s' * (asleep > 1)} asleep" * bool(asleep)


@dataclass(frozen=True, eq=False)
class Coverage:
    """A `state` of the network at the `survey`'s places, perhaps `against` another, after any `correction`."""

    survey: Survey
    state: MappedState
    against: MappedState | None
    load: float
    correction: Correction | None = None

    def layers(self) -> dict[str, Layer]:
        """Return each layer under the name of its file. A change is the state less the other."""
        found = self.state.map
        layers = {
            "sinr_db": Layer("SSB SINR (dB)", found.sinr_db, span=(-5, 30)),
            "rsrp_dbm": Layer("SSB RSRP (dBm)", found.rsrp_dbm, span=(-120, -60)),
            "throughput_mbps": Layer("Throughput (Mbit/s)", found.throughput_mbps),
            "server": Layer("Best server", np.where(found.server < 0, np.nan, found.server), "sector"),
            "beam": Layer("Best beam", np.where(found.server < 0, np.nan, found.beam), "number"),
        }
        if self.against is None:
            return layers
        other = self.against.map
        sinr_db = np.where(
            (found.server < 0) & (other.server < 0), np.nan, found.floored_sinr_db - other.floored_sinr_db
        )
        changes = (
            Layer("Change in SINR (dB)", sinr_db, "change"),
            Layer("Change in RSRP (dB)", found.rsrp_dbm - other.rsrp_dbm, "change"),
            Layer("Change in throughput (Mbit/s)", found.throughput_mbps - other.throughput_mbps, "change"),
            Layer("Coverage gained (1) or lost (−1)", 1.0 * found.covered - other.covered, "change"),
        )
        return layers | dict(zip(CHANGES, changes, strict=True))

    def served(self) -> list[NDArray[Any]]:
        """Return, for each sector, the covered places at which it is the best server."""
        found = self.state.map
        places = np.flatnonzero(found.covered)
        places = places[np.argsort(found.server[places], kind="stable")]
        return np.split(places, np.searchsorted(found.server[places], np.arange(1, self.survey.layout.sectors)))

    def sectors(self) -> list[dict[str, Any]]:
        """Return a row for each sector. Its `number` is its value in the layer `server`."""
        layout, found, rows = self.survey.layout, self.state.map, []
        for sector, (site, places) in enumerate(zip(layout.site_names, self.served(), strict=True)):

            def percentile(values: NDArray[Any], rank: float, places: NDArray[Any] = places) -> float | None:
                return round(float(np.percentile(values[places], rank)), 1) if len(places) else None

            rows.append(
                {
                    "sector": layout.names[sector],
                    "site": site,
                    "number": sector,
                    "bearing_deg": round(float(90 - layout.azimuth_deg[sector]) % 360, 1),
                    "height_m": float(layout.masts_m[layout.mast[sector], 2]),
                    "awake": bool(self.state.awake[sector]),
                    "area_m2": len(places) * self.survey.places.step_m**2,
                    "rsrp_median_dbm": percentile(found.rsrp_dbm, 50),
                    "sinr_p5_db": percentile(found.sinr_db, 5),
                    "throughput_median_mbps": percentile(found.throughput_mbps, 50),
                }
            )
        return rows

    def to_json(self) -> dict[str, Any]:
        places, names = self.survey.places, np.array(self.survey.layout.names)

        def described(state: MappedState) -> dict[str, Any]:
            return {"beams": state.beams, "asleep": names[~state.awake].tolist(), **state.map.summary()}

        content: dict[str, Any] = {
            "sectors": len(names),
            "points": len(places),
            "step_m": places.step_m,
            "load": self.load,
        }
        content |= described(self.state)
        if self.against is not None:
            content |= {"against": described(self.against), "difference": self._difference}
        return content | ({} if self.correction is None else {"drive_test": self.correction.to_json()})

    @cached_property
    def _difference(self) -> dict[str, Any]:
        found, other = self.state.map, (self.against or self.state).map
        counted = other.coverable
        blocks = square_blocks(self.survey.places.ground_m[counted], max(BLOCK_M, 2 * self.survey.places.step_m))
        sinr_db = found.floored_sinr_db[counted], other.floored_sinr_db[counted]
        return {
            "sinr_p5_db": vars(p5_interval(sinr_db[0], blocks, less=sinr_db[1])) if counted.any() else None,
            "gained_share": float((found.covered & ~other.covered).mean()),
            "lost_share": float((~found.covered & other.covered).mean()),
            "throughput_mean_mbps": float((found.throughput_mbps - other.throughput_mbps).mean()),
        }

    def sentences(self) -> list[str]:
        """Give the result in plain words."""
        result = self.to_json()
        area_ha = result["points"] * result["step_m"] ** 2 / 1e4
        lines = [
            f"With {self.state.title}, the network of {result['sectors']} sectors covers "
            f"{percent(result['covered_share'])} of {area_ha:,.1f} hectares of open ground. The map has "
            f"{result['points']:,} points, {result['step_m']:g} m apart."
        ]
        if result["sinr_p5_db"] is not None:
            lines.append(
                f"The swept beams' SINR is {result['sinr_p5_db']:.1f} dB at the 5th percentile and "
                f"{result['sinr_median_db']:.1f} dB at the median, over the {percent(result['coverable_share'])} that "
                f"a full sweep of every sector covers. A lone user gets {result['throughput_mean_mbps']:,.0f} Mbit/s "
                "on average."
            )
        if self.against is not None and (change := result["difference"])["sinr_p5_db"] is not None:
            lines.append(
                f"Against {self.against.title}, that percentile changes by {Interval(**change['sinr_p5_db']):+.1f} dB "
                f"and throughput by {change['throughput_mean_mbps']:+,.0f} Mbit/s. Coverage is gained on "
                f"{percent(change['gained_share'])} of the ground, and lost on {percent(change['lost_share'])}."
            )
        if self.correction is not None:
            test, offsets_db = result["drive_test"], list(self.correction.offsets_db.values())
            before, after = (Interval(**test["held_out_error"][key]["absolute_db"]) for key in ("before", "after"))
            lines.append(
                f"The drive test changes the model's mean absolute error on held-out streets from {before:.1f} to "
                f"{after:.1f} dB, with {test['wall_loss_db']:g} dB more loss at each wall and sector offsets from "
                f"{min(offsets_db):+.1f} to {max(offsets_db):+.1f} dB. It used {sum(test['levels'].values()):,} levels "
                f"on {test['streets']} streets. Left out: {test['unexplained']:,} levels that no ray explains, and "
                f"{test['positions_left_out']:,} positions indoors or off the map."
            )
        return lines

    def text(self) -> str:
        return "\n".join(self.sentences())
