"""The SINR of users' strongest SSBs, as an objective of every sector's weights."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from beamsmith.codebook.optimise.optimiser import Score
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, squared_magnitude, to_db
from beamsmith.core.compiled import kernel
from beamsmith.learn.joint.spectra import Spectra

# These were chosen by the 5th percentile in held-out blocks of Canary Wharf and Helsinki. Over three folds of Canary
# Wharf, the other values that were tried for the percentile, the shadowing and the ample SNR lost up to 0.5 dB.
TAIL_PERCENT = 10  # a user counts most near this percentile of SINR
_TAIL_WIDTH_DB = 3.5
_PER_DB = 0.01  # and every dB counts a little, so that the median is not given away
_SHADOWING_DB = 5.0  # at a place that the log missed, each cell is this much stronger or weaker
_UNSEEN_USERS = 0.05  # for each one in the log, spread over the directions that the starting beams cover
_UNSEEN_TARGET = 0.7  # who are content with this share of the starting beams' gain
_FLOOR_USERS, _FLOOR_MARGIN = 1.0, 2.0  # the margin is for the rounding of phases, and the gaps in the grid
_COVERED_SHARE = 0.4  # a direction is covered if it gets this share of a sector's peak gain
_AMPLE_SNR = 25.0  # below this SNR a user's level counts too, so that none is left uncovered
_USERS_PER_SECTOR_AND_STEP = 32
_DB_PER_NEPER = 10 / np.log(10)


def utility(sinr_db: Floats, tail_db: float) -> Floats:
    """Return U = σ((SINR − tail) / 3.5 dB) + 0.01 SINR: a soft count of the users above the tail."""
    return np.asarray(expit((sinr_db - tail_db) / _TAIL_WIDTH_DB) + _PER_DB * sinr_db)


@dataclass(frozen=True, eq=False)
class Strongest:
    """Each user's strongest SSB: its `link`, its `slot` in the sweep, its `snr`, and the `total` of every slot."""

    link: Ints
    slot: Ints
    snr: Floats
    total: Floats  # (users, slots)

    @classmethod
    def of(cls, spectra: Spectra, link_snr: Floats) -> "Strongest":
        firsts, best = spectra.first_link[:-1], link_snr.max(axis=1)
        link = np.lexsort([-best, spectra.user])[firsts]
        return cls(link, link_snr[link].argmax(axis=1), best[link], np.add.reduceat(link_snr.astype(float), firsts))

    @property
    def sinr_db(self) -> Floats:
        others = self.total[np.arange(len(self.slot)), self.slot] - self.snr
        return to_db((self.snr + 1e-9) / (1 + others.clip(0)))


class SinrScorer:
    """Σ_users Σ_SSBs share × (U(SINR) − ln(1 + 25 / SNR)), where an SSB's share of a user goes as its power squared.

    Each step sees a batch of users, with every link shadowed afresh. Users who are imagined in the directions that the
    beams `start` (sectors, beams, elements) cover keep a sector from going dark where nobody has been yet.
    Others hold up the gains `floors` (sectors, directions), where those are not zero.
    """

    def __init__(self, spectra: Spectra, start: Complexes, floors: Floats, rng: np.random.Generator) -> None:
        self._spectra, self._rng = spectra, rng
        self._users = len(spectra.first_link) - 1
        self._batch = min(self._users, max(_USERS_PER_SECTOR_AND_STEP * spectra.sectors, 256))
        self._tail_db = float(np.percentile(Strongest.of(spectra, spectra.link_snr(start)).sinr_db, TAIL_PERCENT))
        gains = np.array(
            [squared_magnitude(spectra.responses @ beams.T).max(axis=1) for beams in spectra.radiated(start)]
        )
        covered = gains >= _COVERED_SHARE * np.percentile(gains, 98, axis=1, keepdims=True)
        used = (covered | (floors > 0)).any(axis=0)
        used[spectra.direction] = True
        self._responses, self._direction = spectra.responses[used], (used.cumsum() - 1)[spectra.direction]

        def imagined(where: Bools, count: float, target: Floats) -> tuple[Floats, Floats]:
            users = where * (count * self._batch / spectra.sectors) / where.sum(axis=1, keepdims=True).clip(1)
            return np.ascontiguousarray(users[:, used], np.float32), np.ascontiguousarray(target[:, used], np.float32)

        self._imagined = (
            imagined(covered, _UNSEEN_USERS, _UNSEEN_TARGET * gains),
            imagined(floors > 0, _FLOOR_USERS, _FLOOR_MARGIN * floors),
        )

    def stress_floors(self, sectors: list[int]) -> None:
        """Make these sectors' floors count for more."""
        self._imagined[1][0][sectors] *= 4

    def __call__(self, weights: Complexes, step: int | None) -> Score:
        spectra, (sectors, beams, elements) = self._spectra, weights.shape
        fields = self._responses @ spectra.radiated(weights).reshape(-1, elements).T
        gains = squared_magnitude(fields).reshape(-1, sectors, beams)
        users = np.arange(self._users) if step is None else self._rng.permutation(self._users)[: self._batch]
        shadows = np.ones((len(users), np.diff(spectra.first_link).max()), np.float32)
        if step is not None:
            shadows = np.exp(
                self._rng.standard_normal(shadows.shape, np.float32) * np.float32(_SHADOWING_DB / _DB_PER_NEPER)
            )
        slopes, sinr_db = np.zeros_like(gains), np.empty(len(users), np.float32)
        links = spectra.first_link, spectra.sector, self._direction, spectra.snr
        value = _add_users(users, *links, shadows, gains, self._tail_db, _AMPLE_SNR, slopes, sinr_db)
        value += sum(_add_unseen(*imagined, gains, slopes) for imagined in self._imagined)
        if step is not None:
            self._tail_db += 0.2 * (float(np.percentile(sinr_db, TAIL_PERCENT)) - self._tail_db)
        gradient = ((slopes.reshape(fields.shape) * fields.conj()).T @ self._responses).reshape(weights.shape)
        for sector, hardware in enumerate(spectra.hardware):
            if not hardware.is_drawn:
                gradient[sector] = hardware.at_ports(gradient[sector])
        return Score(value, gradient)


@kernel
def _add_users(
    users: Ints,
    first_link: Ints,
    sector: Ints,  # (links,)
    direction: Ints,  # (links, paths)
    path_snr: Floats,  # (links, paths)
    shadows: Floats,  # (these users, most links of one)
    gains: Floats,  # (directions, sectors, beams)
    tail_db: float,
    ample_snr: float,
    slopes: Floats,  # like gains: the derivative of the result
    sinr_db: Floats,  # (these users,): that of the strongest SSB
) -> float:
    beams, value = gains.shape[2], 0.0
    snr, share = np.empty((shadows.shape[1], beams)), np.empty((shadows.shape[1], beams))
    worth, slope = np.empty((shadows.shape[1], beams)), np.empty((shadows.shape[1], beams))
    total, harm = np.empty(beams), np.empty(beams)
    for row in range(len(users)):
        first = first_link[users[row]]
        links, strongest, squares, mean = first_link[users[row] + 1] - first, 0.0, 0.0, 0.0
        for beam in range(beams):
            total[beam], harm[beam] = 1.0, 0.0
        for link in range(links):
            own = sector[first + link]
            for beam in range(beams):
                level = 1e-9
                for path in range(direction.shape[1]):
                    level += path_snr[first + link, path] * gains[direction[first + link, path], own, beam]
                level *= shadows[row, link]
                snr[link, beam], strongest, squares = level, max(strongest, level), squares + level * level
                total[beam] += level
        for link in range(links):
            for beam in range(beams):
                level = snr[link, beam]
                share[link, beam], worth[link, beam], slope[link, beam] = level * level / squares, 0.0, 0.0
                if level < 0.03 * strongest:  # its share is a thousandth, so its worth is not worked out
                    share[link, beam] = 0.0
                    continue
                others = max(total[beam] - level, 1.0)
                ratio_db = _DB_PER_NEPER * np.log(level / others)
                above = 1 / (1 + np.exp((tail_db - ratio_db) / _TAIL_WIDTH_DB))
                per_neper = _DB_PER_NEPER * (above * (1 - above) / _TAIL_WIDTH_DB + _PER_DB)
                worth[link, beam] = above + _PER_DB * ratio_db - np.log1p(ample_snr / level)
                mean += share[link, beam] * worth[link, beam]
                harm[beam] += share[link, beam] * per_neper / others
                to_cover = ample_snr / (level + ample_snr)
                slope[link, beam] = share[link, beam] * (per_neper / others + (per_neper + to_cover) / level)
                if level == strongest:
                    sinr_db[row] = ratio_db
        value += mean
        for link in range(links):
            own = sector[first + link]
            for beam in range(beams):
                chosen = 2 * share[link, beam] * (worth[link, beam] - mean) / snr[link, beam]
                per_snr = (slope[link, beam] + chosen - harm[beam]) * shadows[row, link]
                for path in range(direction.shape[1]):
                    slopes[direction[first + link, path], own, beam] += per_snr * path_snr[first + link, path]
    return value


@kernel
def _add_unseen(users: Floats, target: Floats, gains: Floats, slopes: Floats) -> float:
    """Count users (sectors, directions) as −½ ln(1 + (target / g)²), where g is the 4-norm of the beams' gains."""
    value = 0.0
    for direction in range(gains.shape[0]):
        for sector in range(gains.shape[1]):
            if users[sector, direction] > 0:
                fourths = 1e-12
                for beam in range(gains.shape[2]):
                    fourths += np.float64(gains[direction, sector, beam]) ** 4
                shortfall = target[sector, direction] ** 2 / np.sqrt(fourths)
                value -= users[sector, direction] * np.log1p(shortfall) / 2
                pull = users[sector, direction] * shortfall / (1 + shortfall) / fourths
                for beam in range(gains.shape[2]):
                    slopes[direction, sector, beam] += pull * gains[direction, sector, beam] ** 3
    return value
