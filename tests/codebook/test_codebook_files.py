import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import MAX_LOSS_DB, loss_db
from beamsmith.codebook.formats.storage import read_codebook, write_codebook
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError

ARRAY = AntennaArray.parse("1x2x2", element="tr38901")
GOOD = {"format": "beamsmith-codebook", "version": 1, "bits": 2, "phase_indices": [[0, 3]], "array": "1x2"}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


def test_loss_against_closed_forms():
    users = Covariances.from_components(np.array([[1, 1], [2, 2j], [1, -1], [0, 0]])[:, None])
    loss = loss_db(users, np.array([[1, 1]]) / np.sqrt(2))
    assert loss == pytest.approx([0, 10 * np.log10(2), MAX_LOSS_DB, np.nan], abs=1e-5, nan_ok=True)


def test_phase_indices_round_trip(tmp_path):
    write_codebook(Codebook.from_indices(np.array([[0, 7], [3, 1]]), 3, ARRAY, note='é"'), tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["phase_indices"] == [[0, 7], [3, 1]]
    read = read_codebook(tmp_path / "a.json")
    assert (read.bits, read.provenance, read.array.to_json()) == (3, {"note": 'é"'}, ARRAY.to_json())
    assert read.weights[0] == pytest.approx(np.array([1, np.exp(-0.25j * np.pi)]) / np.sqrt(2))


def test_complex_weights_round_trip(tmp_path, rng):
    weights = complex_normal(rng, (3, 2))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    write_codebook(Codebook(weights, ARRAY), tmp_path / "a.json")
    assert read_codebook(tmp_path / "a.json").weights == pytest.approx(weights)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "version 99"),
        ({"phase_indices": [[0, 4]]}, "beam 0, element 1"),
        ({"phase_indices": [[0, 1], [0]]}, "beam 1"),
        ({"phase_indices": [[0, 0.5]]}, "whole numbers"),
        ({"bits": 9}, "bits"),
        ({"weights": [[[0, 0], [0, 0]]]}, "all zero"),
        ({"weights": [[[1, 0], [float("nan"), 0]]]}, "not finite"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(change, cause, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps(GOOD | change))
    with pytest.raises(InputError, match=rf"bad\.json: .*{cause}"):
        read_codebook(tmp_path / "bad.json")


@pytest.mark.parametrize("key", [*GOOD, "weights", "provenance", "hardware", "design", "gain_indices"])
@given(value=JSON_VALUES)
def test_any_value_gives_a_codebook_or_one_line(key, value, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(GOOD | {key: value}))
    try:
        outcome = np.isfinite(read_codebook(path).weights).all()
    except InputError as error:
        outcome = str(error).startswith(str(path)) and "\n" not in str(error)
    assert outcome
