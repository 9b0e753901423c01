"""Trace a small scene with Sionna RT, and save its paths and its own channels. Runs where Sionna is installed."""

import runpy
import sys

import numpy as np

ANGLES = ("theta_t", "phi_t", "theta_r", "phi_r", "doppler")
OFFSETS_HZ = np.array([-2e6, -1e6, 0, 1e6])


def trace(scene, rows, columns, polarisation, user_polarisation, facing=(0.0, 0.0, 0.0), synthetic=True):
    from sionna import rt

    scene.tx_array = rt.PlanarArray(num_rows=rows, num_cols=columns, pattern="iso", polarization=polarisation)
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization=user_polarisation)
    scene.get("mast").orientation = list(facing)
    paths = rt.PathSolver()(scene, max_depth=2, samples_per_src=20_000, refraction=False, synthetic_array=synthetic)
    return paths, paths.cfr(OFFSETS_HZ, normalize_delays=False, out_type="numpy")[:, :, 0, :, 0]


if __name__ == "__main__":
    from sionna import rt

    scene = rt.load_scene(rt.scene.floor_wall)
    scene.frequency = 3.5e9
    scene.add(rt.Transmitter("mast", position=[-1.8, 0.3, 2.0]))
    for index, place in enumerate([[-0.6, 1.0, 0.7], [-0.9, -1.2, 1.1], [-0.4, 0.1, 1.4]]):
        scene.add(rt.Receiver(f"user{index}", position=place))

    single, _ = trace(scene, 1, 1, "V", "V")
    angles = {name: np.array(getattr(single, name)) for name in ANGLES}
    np.savez("passband.npz", a=np.array(single.a), tau=np.array(single.tau), **angles)
    both, _ = trace(scene, 1, 1, "VH", "VH")
    np.savez("polarimetric.npz", **runpy.run_path(sys.argv[1])["sionna_arrays"](both))

    expected = {}
    for name, synthetic in (("panel", True), ("exact_panel", False)):
        panel, expected[name] = trace(scene, 2, 3, "V", "V", synthetic=synthetic)
        a, tau = panel.cir(normalize_delays=False, out_type="numpy")
        np.savez(f"{name}.npz", a=a, tau=tau)
    _, expected["turned"] = trace(scene, 2, 3, "cross", "V", facing=np.radians([30.0, 10.0, 0.0]).tolist())
    np.savez("expected.npz", positions=np.array(scene.tx_array.normalized_positions).T, **expected)
