"""The jobs whose kernels published_kernels.py times: those of programs.py, and four more.

The four need a GPU. Each calls its library's main functions at their defaults, and every kernel
that they launch is timed.
"""

import functools
import os

import numpy as np
import programs


def xrspatial():
    """Terrain, neighbourhood and spectral analyses of a raster of 16 million cells."""
    import cupy
    import xarray as xr
    import xrspatial as xs
    from xrspatial import convolution, focal

    def raster(phase, side=4000):
        axis = np.arange(float(side))
        u, v = cupy.meshgrid(*[cupy.linspace(0, 30, side)] * 2)
        heights = 300 + 200 * cupy.sin(u + phase) * cupy.cos(v) + cupy.random.random(u.shape)
        places = {"y": axis[::-1], "x": axis}
        return xr.DataArray(heights.astype("f4"), places, ("y", "x"), attrs={"res": (1.0, 1.0)})

    land, red, blue = map(raster, range(3))
    disc = convolution.circle_kernel(1, 1, 3)
    for analysis in xs.slope, xs.aspect, xs.curvature, xs.hillshade, xs.tri, xs.roughness:
        analysis(land)
    xs.ndvi(land, red)
    xs.evi(land, red, blue)
    xs.reclassify(land, bins=[150, 250, 350, 450, 600], new_values=[1, 2, 3, 4, 5])
    xs.flow_direction(land)
    xs.mean(land)
    xs.morph_erode(land)
    xs.bilateral(land)
    convolution.convolution_2d(land, disc)
    focal.focal_stats(land, disc, stats_funcs=["max", "std"])


def pylops(n=64):
    """Seismic operators and their adjoints: two Radon transforms and two varying filters."""
    import cupy
    from pylops import signalprocessing as operators

    options = {"engine": "cuda", "dtype": "float32"}

    def random(*shape):
        return cupy.asarray(np.random.random(shape).astype(np.float32))

    def axis(count, end):
        return cupy.linspace(-end, end, count, dtype=np.float32)

    times, filters = np.arange(8 * n, dtype=np.float32) / 250, np.arange(1, 5)
    offsets, slopes = axis(n // 2, 500), axis(n // 2, 1e-3)
    for each in (
        operators.FourierRadon2D(times, axis(8 * n, 500), axis(8 * n, 1e-3), 16 * n, **options),
        operators.FourierRadon3D(times, offsets, offsets, slopes, slopes, 8 * n, **options),
        operators.NonStationaryConvolve2D(
            (16 * n,) * 2, random(4, 4, 15, 15), *[filters * 3 * n] * 2, **options
        ),
        operators.NonStationaryConvolve3D(
            (2 * n,) * 3, random(4, 4, 4, 5, 5, 5), *[filters * (n // 3)] * 3, **options
        ),
    ):
        each.H @ (each @ random(*each.dims))


def diffct():
    """Tomography with parallel, fan and cone beams: projections and their adjoints."""
    import diffct
    import torch

    for beam, path, volume, detector in (
        ("parallel", diffct.circular_trajectory_2d_parallel(720), (512, 512), 768),
        ("fan", diffct.circular_trajectory_2d_fan(720, 1000.0, 1500.0), (512, 512), 1024),
        ("cone", diffct.circular_trajectory_3d(180, 320.0, 512.0), (128,) * 3, (256, 256)),
    ):
        projector = diffct.Projector(path, volume, detector, beam=beam)
        projector.backproject(projector.project(torch.rand(volume, device="cuda")))


def fast_select():
    """Three ways to rank 500 features of 2,000 samples."""
    import fast_select

    samples = np.random.standard_normal((2000, 500)).astype(np.float32)
    labels = (samples[:, :4].sum(1) > 0).astype(int)
    for method in fast_select.ReliefF, fast_select.SURF, fast_select.MultiSURF:
        method(backend="gpu").fit(samples, labels)


def _work(program):
    small = os.environ.get("CUBINET_DEVICE") == "cpu"
    program(small=small, large=not small)[0]()


JOBS = {name: functools.partial(_work, each) for name, each in programs.PROGRAMS.items()}
JOBS |= {each.__name__: each for each in (xrspatial, pylops, diffct, fast_select)}
