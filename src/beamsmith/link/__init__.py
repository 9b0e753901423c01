"""The downlink of the codebook paper.

`chain` sends real waveforms through `coding`, `qam` and `ofdm`, and `abstraction` predicts its block errors from SINR.
`cell` schedules users on a codebook's beams, takes their `feedback` and applies `precoding`. `baselines` holds the
precoders that know the channel, and `sum_rate` is the objective that keeps beams apart.
"""
