"""A stand-in for a phased array and its power meters, on this computer only. `scpi_radio.py` drives it.

    python examples/loopback_instrument.py

It understands two lines: `BEAM:PHAS 0,7,3,...` loads phase indices, and `MEAS:RSRP?` returns each receiver's level.
"""

import socketserver

import numpy as np

import beamsmith


class Instrument(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, channels, bits, port=0):
        super().__init__(("127.0.0.1", port), Connection)
        self.bits = bits
        self.radio = beamsmith.SimulatedRadio(channels, np.random.default_rng(0))

    def levels_dbm(self, phase_indices):
        beam = beamsmith.Codebook.from_indices(np.array([phase_indices]), self.bits, self.radio.array)
        return self.radio.measure(beam.weights).rsrp_dbm[:, 0]


class Connection(socketserver.StreamRequestHandler):
    def handle(self):
        phase_indices = []
        try:
            for line in self.rfile:
                command, _, values = line.decode().strip().partition(" ")
                if command == "BEAM:PHAS":
                    phase_indices = [int(value) for value in values.split(",")]
                elif command == "MEAS:RSRP?":
                    self.wfile.write((",".join(map(str, self.server.levels_dbm(phase_indices))) + "\n").encode())
        except ConnectionError:
            pass  # the client gave up waiting


if __name__ == "__main__":
    site = beamsmith.geometric_site(beamsmith.AntennaArray.parse("1x16"), 300, np.random.default_rng(0))
    with Instrument(site, bits=3, port=5025) as instrument:
        print("Listening on 127.0.0.1:5025; stop with Ctrl-C")
        instrument.serve_forever()
