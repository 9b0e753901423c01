"""Wolpertinger agents that set phase shifters, trained by DDPG with centralised critics.

MARL and DRL both stand on them. Every array has the agents on its first axis and the samples on its second, so one
matrix product serves all agents. `settings`, `angles` and `noise` need no `neural` extra.
"""
