"""Run by ns-3's own interpreter: the gain of a file's beams, from ns-3's element positions and polarisations."""

import cmath
import json
import math
import os
import sys
from pathlib import Path

from ns import ns

lines = Path(sys.argv[1]).read_text().splitlines()
array = ns.CreateObject[ns.UniformPlanarArray]()
for name, value in (line.split(",") for line in lines[2:6]):
    array.SetAttribute(name, ns.UintegerValue(int(value)) if name.startswith("Num") else ns.DoubleValue(float(value)))
array.SetAttribute("IsDualPolarized", ns.BooleanValue(True))
elements, gains = int(array.GetNumElems()), []
for line in lines[8:]:
    weights = [complex(*map(float, pair.strip("()").split(","))) for pair in line.split(";")]
    gains.append([])
    for azimuth, zenith in json.loads(sys.argv[2]):
        # Its steering vector is the conjugate of the phase that its channel model gives a departing ray.
        steering = array.GetSteeringVector(ns.Angles(azimuth, zenith))
        sums = [0j, 0j]
        for element, weight in enumerate(weights):
            at = array.GetElementLocation(element)
            turns = math.sin(zenith) * (math.cos(azimuth) * at.x + math.sin(azimuth) * at.y) + math.cos(zenith) * at.z
            phase = cmath.exp(2j * math.pi * turns)
            assert abs(complex(steering[element]).conjugate() - phase) < 1e-9
            sums[ord(pol) if isinstance(pol := array.GetElemPol(element), str) else pol] += weight * phase
        gains[-1].append(sum(abs(total) ** 2 for total in sums))
print(json.dumps({"elements": elements, "gains": gains}), flush=True)
os._exit(0)  # its bindings may crash while they shut down
