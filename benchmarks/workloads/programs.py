"""A small, real job for each of five published libraries, which know nothing of cubinet.

Each function imports its library and sets the job up. It returns `work`, which may be called again
and again, and gives the numbers to compare. With it goes the error that they may have, relative to
the largest of them: the JIT's own results vary with the order of atomic additions. A `small`
job is for checked.py, and a `large` one, which fills a GPU, for kernel_times.py.
"""

import numpy as np


def fbpic(small=False, large=False):
    """A laser pulse drives a wake in a plasma."""
    from fbpic.lpa_utils.laser import add_laser_pulse
    from fbpic.lpa_utils.laser.laser_profiles import GaussianLaser
    from fbpic.main import Simulation
    from scipy.constants import c, e, m_e

    cells, length, radius = 64 if small else 2048 if large else 512, 40e-6, 20e-6
    rings = 256 if large else 48
    simulation = Simulation(
        cells, length, rings, radius, 2, length / cells / c, use_cuda=True, verbose_level=0
    )
    assert simulation.use_cuda
    simulation.add_new_species(q=-e, m=m_e, n=4e24, p_nz=2, p_nr=2, p_nt=4, p_rmax=0.9 * radius)
    add_laser_pulse(simulation, GaussianLaser(a0=1.5, waist=5e-6, tau=16e-15, z0=15e-6))

    def work():
        simulation.step(3 if small else 6 if large else 10, show_progress=False)
        return simulation.fld.interp[0].Ez.real.copy()

    return work, 1e-8


def gamdpy(small=False, large=False):
    """A Lennard-Jones crystal of 2,048 atoms, at constant energy."""
    import gamdpy as gp

    crystal = gp.Configuration(D=3)
    crystal.make_lattice(
        gp.unit_cells.FCC, cells=[5 if small else 20 if large else 8] * 3, rho=1.05
    )
    crystal["m"] = 1.0
    crystal["v"] = 0.3 * np.random.standard_normal((crystal.N, 3)).astype(np.float32)
    pair = gp.apply_shifted_potential_cutoff(gp.LJ_12_6_sigma_epsilon)
    potential = gp.PairPotential(pair, params=[1.0, 1.0, 2.5], max_num_nbs=400)
    actions = [gp.ScalarSaver(32), gp.MomentumReset(100)]
    simulations = []

    def work():
        if not simulations:  # its constructor compiles
            integrator = gp.integrators.NVE(dt=0.002)
            simulations.append(
                gp.Simulation(
                    crystal, potential, integrator, actions, 1, 32 if small else 256, "memory"
                )
            )
        simulations[0].run(verbose=False)
        return np.concatenate([crystal["U"], crystal["v"].ravel()])

    return work, 1e-3


def datashader(small=False, large=False):
    """Three aggregates of a warped mesh of a million cells."""
    import cupy
    import datashader as ds
    import xarray as xr

    ds.reductions.cp = cupy  # it finds CuPy by itself only where cuDF is installed too
    u, v = cupy.meshgrid(*[cupy.linspace(0, 1, 100 if small else 3000 if large else 1000)] * 2)
    places = {"x": (("j", "i"), u + 0.1 * cupy.sin(6 * v)), "y": (("j", "i"), v + 0.2 * u * u)}
    mesh = xr.DataArray(cupy.cos(20 * u * v), dims=("j", "i"), coords=places, name="z")
    canvas = ds.Canvas(600, 600, x_range=(0, 1), y_range=(0, 1))

    def work():
        reductions = ds.mean("z"), ds.max("z"), ds.count("z")
        images = [canvas.quadmesh(mesh, x="x", y="y", agg=each).data.get() for each in reductions]
        return np.nan_to_num(np.stack(images))

    return work, 1e-12


def frbb(small=False, large=False):
    """Fit a boosted classifier to 20,000 samples, and apply it."""
    from frbb import FastRealBoostBins

    count = 1000 if small else 500_000 if large else 20_000
    samples = np.random.standard_normal((count, 32)).astype(np.float32)
    labels = np.sign(samples[:, :8] ** 3 @ np.arange(1, 9) + np.random.standard_normal(count))

    def work():
        classifier = FastRealBoostBins(T=3 if small else 24, B=16).fit(
            samples, labels.astype(np.int8)
        )
        assert classifier.fit_mode == "numba_cuda"
        return classifier.decision_function(samples)

    return work, 1e-3


def stumpy(small=False, large=False):
    """The matrix profile of a random walk, and its join with another."""
    import stumpy

    walks = np.random.standard_normal((2, 256 if small else 2**17 if large else 2048)).cumsum(
        axis=1
    )

    def work():
        own = stumpy.gpu_stump(walks[0], 64)
        joined = stumpy.gpu_stump(walks[0], 64, walks[1], ignore_trivial=False)
        return np.stack([own[:, :2], joined[:, :2]]).astype(float)

    return work, 1e-12


PROGRAMS = {each.__name__: each for each in (fbpic, gamdpy, datashader, frbb, stumpy)}
