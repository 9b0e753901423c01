"""Learn a codebook on your own hardware: here, an instrument that takes SCPI-like lines over TCP.

    python examples/scpi_radio.py HOST PORT --array 1x16 --journal journal -o codebook.json

Only `sweep` knows about the instrument. If the run stops for any reason, give the same command again.
"""

import argparse
import socket
import sys

import numpy as np

import beamsmith

SCPI_NOT_A_NUMBER = 9.91e37


class ScpiRadio(beamsmith.Radio):
    """Each "user" is one receiver, or one position of a receiver that the instrument moves."""

    def __init__(self, array, bits, address, timeout_s):
        super().__init__(array)
        self.bits, self.address, self.timeout_s = bits, address, timeout_s

    def sweep(self, weights, users):
        levels = []
        # A new connection for each sweep, so that an answer that comes late is never taken for the next beam's.
        with socket.create_connection(self.address, self.timeout_s) as link, link.makefile("r") as answers:
            for indices in beamsmith.Codebook(weights, self.array, self.bits).phase_indices:
                link.sendall(f"BEAM:PHAS {','.join(map(str, indices))}\nMEAS:RSRP?\n".encode())
                answer = answers.readline()
                if not answer.endswith("\n"):
                    raise ConnectionError("the instrument closed the connection")
                levels.append([float(level) for level in answer.split(",")])
        rsrp_dbm = np.array(levels).T
        rsrp_dbm[rsrp_dbm == SCPI_NOT_A_NUMBER] = np.nan
        return beamsmith.Reports(rsrp_dbm if users is None else rsrp_dbm[users])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument("--array", default="1x16")
    parser.add_argument("--bits", type=int, default=3)
    parser.add_argument("--beams", type=int, default=4)
    parser.add_argument("--probes", type=int, default=48)
    parser.add_argument("--timeout", type=float, default=10, help="seconds to wait for each answer")
    parser.add_argument("--journal", default="journal", help="the folder that keeps every measurement")
    parser.add_argument("-o", "--output", default="codebook.json")
    options = parser.parse_args()

    array = beamsmith.AntennaArray.parse(options.array)
    instrument = ScpiRadio(array, options.bits, (options.host, options.port), options.timeout)
    radio = beamsmith.JournalledRadio(instrument, options.journal)
    goal = beamsmith.Goal(options.beams, options.bits)
    codebook = beamsmith.learn_by_probing(radio, goal, np.random.default_rng(0), options.probes)
    beamsmith.write_codebook(codebook, options.output)
    print(f"Wrote {options.output}; {instrument.budget.transmissions} beams were sent in this run")


if __name__ == "__main__":
    try:
        main()
    except beamsmith.BeamsmithError as error:
        sys.exit(f"error: {error}")
