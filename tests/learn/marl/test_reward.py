import numpy as np
import pytest

from beamsmith.learn.marl.reward import reward_and_threshold
from beamsmith.learn.marl.service import choose_service, pick_beams


@pytest.mark.parametrize(
    ("power", "ack", "reward", "threshold"),
    [
        pytest.param(6, True, 2, 6, id="line 4: a record with ACK raises the threshold"),
        pytest.param(4, True, 1, 5, id="line 7: a rise with ACK"),
        pytest.param(5, True, 1, 5, id="line 7: equal to the threshold is no record"),
        pytest.param(2, True, 0, 5, id="line 9: a fall with ACK"),
        pytest.param(3, True, 0, 5, id="line 9: equal to the last is no rise"),
        pytest.param(6, False, -1, 5, id="line 11: a record with NACK leaves the threshold"),
        pytest.param(4, False, -2, 5, id="line 13: a rise with NACK"),
        pytest.param(2, False, -2, 5, id="line 13: a fall with NACK"),
    ],
)
def test_algorithm_1(power, ack, reward, threshold):
    found = reward_and_threshold(np.array([power]), np.array([ack]), previous=np.array([3]), threshold=np.array([5]))
    assert [value.item() for value in found] == [reward, threshold]


def test_an_agent_keeps_its_best_reported_beam():
    # Agent 0 owns columns 0 and 2, and agent 1 owns 1 and 3.
    rsrp_dbm = np.array([[-80, -100, -75, -100], [-100, -80, -100, -83], [np.nan] * 4])
    assert choose_service(rsrp_dbm, 2).tolist() == [2, 1]


def test_few_users_get_a_beam_each():
    rsrp_dbm = np.array([[-80, -90], [-80, -82], [np.nan, np.nan], [-70, np.nan]])
    assert pick_beams(rsrp_dbm).tolist() == [0, 0, -1, 0]
    assert pick_beams(rsrp_dbm[:3]).tolist() == [0, 1, -1]
    auditioned = np.hstack([rsrp_dbm[:2], [[-81, -90], [-79, -81]]])
    assert choose_service(auditioned, 2).tolist() == [0, 3]


def test_a_team_goes_into_service_whole_when_no_beam_of_it_would_alone():
    # The new team serves each user 2 dB better, but from the other agent.
    rsrp_dbm = np.array([[-80, -110, -110, -78], [-110, -80, -78, -110]] * 2, float)
    assert choose_service(rsrp_dbm, 2).tolist() == [2, 3]
