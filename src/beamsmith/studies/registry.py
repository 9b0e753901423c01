"""The studies that `beamsmith reproduce` knows. Nothing heavy is imported here, because the help lists them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Study:
    """`function` is "module:name" within this package. It takes keyword options only, and returns `Findings`.

    Its signature says which of the command's options apply. Every study takes `quick`.
    """

    function: str
    summary: str


STUDIES: dict[str, Study] = {
    # Learning a codebook with multi-agent reinforcement learning
    "beam-patterns": Study("beam_shapes:beam_patterns", "Learned beams by phase bits (codebook Figure 6)"),
    "gain-by-beams": Study("beam_shapes:gain_by_beams", "Gain against beams, LOS and NLOS (Figures 7, 8)"),
    "user-spread": Study("user_spread:user_spread", "Where 8 beams beat 32, by the users' spread"),
    "published-settings": Study("published_settings:published_settings", "The paper's agents against their control"),
    "sum-rate": Study("sum_rates:sum_rate", "Sum rate against SNR (Figures 9, 10)"),
    "requirements": Study("requirements:requirements", "What each method needs to know (Table 3)"),
    "measurements": Study("measurements:measurements", "Quality against the measurements spent"),
    # Adaptive sub-arrays in a multicell network
    "training-curves": Study("policy_training:training_curves", "Training the two networks (multicell Figures 6, 7)"),
    "federated-training": Study("policy_training:federated_training", "Federated against central training"),
    "network-drop": Study("multicell:network_drop", "One drop, and the catalogue (Figure 8)"),
    "network-kpis": Study("multicell:network_kpis", "The four KPI distributions (Figures 9 to 12)"),
    "network-kpis-los": Study("multicell:network_kpis_los", "The same with every link LOS"),
    "network-kpis-isolated": Study("multicell:network_kpis_isolated", "The same, LOS with no interference"),
    "network-readings": Study("multicell_readings:network_readings", "Every reading of the paper, and the closest"),
    "adaptive-policy": Study("savings:adaptive_policy", "adaptive against the exhaustive search"),
    "energy-parts": Study("electricity:energy_parts", "The day's saving by measure, radio and traffic"),
    "learned-policies": Study("policy_training:learned_policies", "knn, nn-*, federated and dqn on equal traffic"),
}
