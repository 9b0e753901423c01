"""Training and storing the learned policies: the multicell paper's networks, centrally or federated, their
nearest-neighbour predecessor, and deep Q-learning. Training uses drops on which no policy is ever tested."""

from beamsmith.network.snapshot.training.recipes import LEARNED_POLICIES
from beamsmith.network.snapshot.training.storage import policy_named, read_policy

__all__ = ["LEARNED_POLICIES", "policy_named", "read_policy"]
