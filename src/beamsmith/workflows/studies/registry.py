"""The studies that `beamsmith reproduce` knows. Nothing heavy is imported here, because `--help` lists them."""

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
    # Adaptive sub-arrays in a multicell network
}
