"""Save deepmimo's own channels for scenarios/site. Runs in an environment that has that package."""

import numpy as np

if __name__ == "__main__":
    import deepmimo

    dataset = deepmimo.load("site", tx_sets=[2])
    settings = deepmimo.ChannelParameters()
    settings.bs_antenna.shape, settings.bs_antenna.rotation = np.array([4, 2]), np.array([0, 0, 200])
    settings.ue_antenna.shape = np.array([2, 1])
    settings.ofdm.subcarriers, settings.ofdm.selected_subcarriers, settings.ofdm.bandwidth = 512, np.arange(4), 50e6
    np.savez("expected.npz", channels=dataset.compute_channels(settings), positions=dataset.rx_pos, los=dataset.los)
