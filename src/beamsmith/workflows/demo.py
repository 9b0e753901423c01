"""`demo`: the main job from end to end, on a district that needs no files."""

import logging
from pathlib import Path

import numpy as np

from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.raytrace.site import DEFAULT_ARRAY, district_channels
from beamsmith.channel.raytrace.users import MAX_USERS
from beamsmith.channel.storage import write_channels
from beamsmith.codebook.evaluate.evaluation import Evaluation
from beamsmith.codebook.prediction.inference import infer
from beamsmith.core.checkpoints import held
from beamsmith.core.compiled import awaits_caching
from beamsmith.core.errors import check_range
from beamsmith.core.executors import meanwhile
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.learn.prediction.design import Predicting
from beamsmith.workflows.evaluate import evaluate
from beamsmith.workflows.learn import learn_codebook

FILES = ("site.npz", "codebook.json", "report.html", "map.png")
_FEWEST_USERS = 50  # enough to learn 8 beams from, and to hold some out
_log = logging.getLogger("beamsmith")


@guarding_inputs()
def run_demo(folder: PathLike = "beamsmith-demo", *, users: int = 2000, seed: int = 0) -> Evaluation:
    """Trace a generated district, learn to predict from 8 beams, and write the channels, codebook, report and map."""
    check_range("the number of users", users, _FEWEST_USERS, MAX_USERS)
    site_file, codebook_file, report, picture = paths = [Path(folder) / name for name in FILES]
    for path in paths:
        check_writable(path)
    with held(folder), meanwhile(_compile_learner, awaits_caching(infer)):
        _log.info("Tracing a generated district. A first run also compiles, which takes longer.")
        write_channels(district_channels(users, seed), site_file)
        _log.info("Learning 8 swept beams and a predictor from the power reports of 64 probes.")
        learn_codebook(site_file, predict=Predicting(), seed=seed, output=codebook_file)
        _log.info("Judging them on held-out users, beside a sweep of every beam.")
        return evaluate(codebook_file, site_file, report=report, map_picture=picture, seed=seed)


def _compile_learner() -> None:
    """Learn a toy site. On a first run, that caches the learner's kernels while the tracer's are being compiled."""
    _log.disabled = True
    site = geometric_site(DEFAULT_ARRAY, _FEWEST_USERS, np.random.default_rng(0))
    learn_codebook(site, predict=Predicting(effort=0.01))
