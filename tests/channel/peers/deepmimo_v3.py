"""Save DeepMIMOv3's own channels for a scenario folder. Runs in an environment that has that package."""

import sys
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    import DeepMIMOv3

    folder = Path(sys.argv[1])
    settings = DeepMIMOv3.default_params()
    settings |= {"dataset_folder": str(folder.parent), "scenario": folder.name, "num_paths": 25, "enable_BS2BS": 0}
    settings["user_rows"] = np.arange(44)
    settings["bs_antenna"] |= {"shape": np.array([4, 2]), "rotation": np.array([0, 0, 200])}
    settings["ue_antenna"]["shape"] = np.array([2, 1])
    settings["OFDM"] |= {"subcarriers": 512, "selected_subcarriers": np.arange(4), "bandwidth": 0.05}
    users = DeepMIMOv3.generate_data(settings)[0]["user"]
    np.savez("expected.npz", channels=users["channel"], positions=users["location"], los=users["LoS"])
