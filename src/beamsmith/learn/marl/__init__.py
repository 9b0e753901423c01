"""The codebook paper's method: one Wolpertinger agent for each beam, trained by MADDPG while users are served.

`environment` is the PettingZoo environment, `reward` is Algorithm 1 and `training` is Algorithm 2.
The first and the last need the `neural` extra.
"""
