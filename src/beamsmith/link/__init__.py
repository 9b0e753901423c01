"""The downlink of the codebook paper.

`chain` sends real waveforms through `coding`, `qam` and `ofdm`, and `abstraction` predicts its block errors from SINR.
`cell` schedules users on a codebook's beams, takes their `feedback` and applies `precoding`. `quality` compares several
codebooks so, with the `air_time` of their sweeps, and `results` holds what they gave. `baselines` holds the precoders
that know the channel, and `sum_rate` is the objective that keeps beams apart.
"""
