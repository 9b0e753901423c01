import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.geometric import geometric_site
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.learn.marl.environment import BeamEnvironment
from beamsmith.learn.marl.settings import EnvironmentSettings
from beamsmith.radio.link_radio import LinkRadio, LinkSettings
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio

ARRAY = AntennaArray.parse("1x16")
SITE = geometric_site(ARRAY, 120, np.random.default_rng(0))
SESSIONS = EnvironmentSettings(lanes=3, episode_steps=4)
AS_PUBLISHED = EnvironmentSettings(lanes=1, episode_steps=4, sessions=False, reward_per_db=0)
PRECODED = EnvironmentSettings(lanes=3, episode_steps=4, precoding=True)


def environment(settings, /, beams=6, site=SITE, radio=LinkRadio, **options):
    radio = radio(site, np.random.default_rng(1), **options)
    return BeamEnvironment(radio, steering_codebook(ARRAY, beams, 3), settings, radio.move)


def turn(env, radians):
    return env.step({agent: np.full(env.action_space(agent).shape, radians) for agent in env.agents})


@pytest.mark.parametrize("settings", [SESSIONS, AS_PUBLISHED])
def test_pettingzoo_conformance(settings):
    parallel_api_test(environment(settings), num_cycles=10)
    parallel_seed_test(lambda: environment(settings), num_cycles=10)


@pytest.mark.parametrize("settings", [SESSIONS, AS_PUBLISHED, PRECODED])
def test_an_episode_stays_in_its_spaces_and_costs_what_it_says(settings):
    env = environment(settings, beams=4)
    env.reset(seed=0)
    while env.agents:
        observations, *_ = env.step({agent: env.action_space(agent).sample() for agent in env.agents})
        assert all(env.observation_space(agent).contains(seen) for agent, seen in observations.items())
    assert env.radio.budget.transmissions == env.episode_transmissions


def test_partners_are_the_beams_that_share_a_slot():
    class Spy(LinkRadio):
        def send_blocks(self, weights, users):
            self.slots = users
            return super().send_blocks(weights, users)

    env = environment(SESSIONS, radio=Spy)
    infos = list(env.reset(seed=0)[1].values())
    turn(env, 0)
    assert env.radio.slots.shape == (3, 2, 4)
    for info in infos:
        for lane, (user, partners) in enumerate(zip(info["users"], info["partners"], strict=True)):
            (slot,) = [set(slot) - {-1} for slot in env.radio.slots[lane].tolist() if user in slot]
            assert slot == {user} | {infos[other]["users"][lane] for other in partners if other >= 0}


def test_users_belong_to_the_beam_that_they_hear_best():
    env = environment(SESSIONS, receiver=Receiver(snr_db=np.inf, step_db=0))
    _, infos = env.reset(seed=0)
    levels_dbm = env.radio.measure(env.service.weights).rsrp_dbm
    for beam, info in enumerate(infos.values()):
        assert (levels_dbm[info["users"]].argmax(axis=1) == beam).all()


def test_actions_are_wrapped_and_rounded_and_carry_over_only_as_published():
    for settings, turns in ((AS_PUBLISHED, 6), (SESSIONS, 3)):
        env = environment(settings)
        env.reset(seed=0)
        turn(env, 2.2)
        sent = turn(env, 2.2)[4]["beam_0"]["phase_indices"]
        assert (sent == (env.service.phase_indices[0] + turns) % 8).all()


@pytest.mark.parametrize(("snr_db", "reward"), [(50, 2), (-30, -1)])
@pytest.mark.parametrize("full_chain", [False, True])
def test_the_first_reward_follows_the_links_ack(snr_db, reward, full_chain):
    link = LinkSettings(full_chain=full_chain)
    env = environment(AS_PUBLISHED, 1, SITE.subset(np.array([0])), receiver=Receiver(snr_db), settings=link)
    env.reset(seed=0)
    assert turn(env, 0)[1] == {"beam_0": reward}


def test_precoding_turns_interference_into_acks_and_leaves_the_rsrp():
    # Each user hears the other's beam only 1 dB below its own.
    beams = steering_codebook(ARRAY, 2, 3).weights.conj()
    channels = (np.array([[1, 0.9], [-0.9j, 1]]) @ beams).astype(np.complex64)
    site = ChannelSet(channels[:, None, None, None], ARRAY, offsets_hz=np.zeros(1))
    heard = []
    for settings in (SESSIONS, PRECODED):
        env = environment(settings, 2, site, receiver=Receiver(snr_db=60, step_db=0))
        env.reset(seed=0)
        heard.append(turn(env, 0)[4]["beam_0"])
    assert not heard[0]["ack"].any()
    assert heard[1]["ack"].all()
    np.testing.assert_allclose(heard[0]["rsrp_dbm"], heard[1]["rsrp_dbm"], atol=0.05)


def test_only_the_listeners_are_swept_and_served():
    env = environment(SESSIONS)
    env.listeners = np.arange(60, 100)
    _, infos = env.reset(seed=0)
    assert sum(info["crowd"] for info in infos.values()) == 40
    assert {user for info in infos.values() for user in info["users"]} <= {-1, *env.listeners}


def test_a_beam_that_nobody_picks_is_silent():
    env = environment(SESSIONS, site=SITE.subset(np.array([0])))
    env.reset(seed=0)
    before = env.radio.budget.transmissions
    _, rewards, _, _, infos = turn(env, 0)
    assert env.radio.budget.transmissions - before == SESSIONS.lanes
    assert [rewards[agent] for agent, info in infos.items() if info["users"][0] < 0] == [0] * 5


def test_misuse_is_named():
    env = environment(SESSIONS)
    with pytest.raises(BeamsmithError, match="reset"):
        env.step({})
    env.reset()
    with pytest.raises(InputError, match="beam_0 needs a finite action"):
        turn(env, np.nan)
    with pytest.raises(InputError, match="simultaneous beams"):
        BeamEnvironment(SimulatedRadio(SITE, np.random.default_rng(0)), env.service)
