"""Cells of the simulators, and of the files of materials. Peers get their input ready-made."""

import itertools
from functools import partial
from pathlib import Path

import numpy as np
from speed.cells import BASE, BITS, OBSERVATIONS, Job, Row
from speed.inputs import SEED

from binopt.objectives import Material, MultilayerFilter, get_benchmark
from binopt.space import Real

BATCH, PEER_BATCH = 500, 8


def lossy(size, layer_nm, **options):
    """Every material absorbs, so that no layer takes the cheaper path of the clear ones."""
    materials = [Material.builtin("Ag"), 1.45 + 1e-3j, 2.0 + 0.01j, 2.4 + 0.05j]
    return MultilayerFilter(materials, size.bits // 2, layer_nm=layer_nm, angle_deg=45, **options)


COATINGS = {
    "filter4": lambda size: get_benchmark(f"filter4-{size.bits}"),
    "absorbing, 45°": partial(lossy, layer_nm=10),
    "absorbing, 45°, free thicknesses": partial(lossy, layer_nm=Real(2, 20)),
    "the same at 101 wavelengths": partial(
        lossy, layer_nm=Real(2, 20), wavelengths_nm=np.linspace(400, 900, 101)
    ),
}


def singly(watch, size, make):
    problem = make(size)
    designs = itertools.cycle(problem.space.rvs(BATCH, SEED))
    watch.repeat(lambda: problem(next(designs)))


def in_a_batch(watch, size, make):
    problem = make(size)
    watch.repeat(problem.evaluate_rows, problem.space.transform(problem.space.rvs(BATCH, SEED)))


def stack(problem, design):
    """Return the indices (media, wavelengths) and the depths of a design, half-spaces included."""
    by_name = {material.name: material for material in problem.materials}
    names, depths = zip(*problem.layers(design), strict=True)
    media = [problem.incident, *map(by_name.get, names), problem.substrate]
    indices = np.array([medium.index(problem.wavelengths_nm) for medium in media])
    return indices, np.array([np.inf, *depths, np.inf])


def with_tmm_faster(watch, size, make):
    import tmm_faster

    problem = make(size)
    (design,) = problem.space.rvs(1, SEED)
    indices, depths = stack(problem, design)
    light = [float(problem.angle_deg)], problem.wavelengths_nm
    simulate = partial(tmm_faster.calc_coherent, np.ascontiguousarray(indices.T), depths, *light)
    watch.repeat(simulate)
    spectra = simulate()
    mean = (spectra["T_s"] + spectra["T_p"]).ravel() / 2
    return np.abs(mean - problem.transmittance(design)).max()


def with_tmm_fast(watch, size, make, n):
    import tmm_fast

    problem = make(size)
    stacks = [stack(problem, design) for design in problem.space.rvs(n, SEED)]
    indices, depths = map(np.array, zip(*stacks, strict=True))
    arguments = (
        indices,
        depths * 1e-9,
        np.radians([problem.angle_deg]),
        problem.wavelengths_nm * 1e-9,
    )
    polarizations = "sp" if problem.angle_deg else "s"
    watch.repeat(lambda: [tmm_fast.coh_tmm(each, *arguments) for each in polarizations])


def with_meent(watch, size):
    """At 81 harmonics, where it is quickest and less accurate than binopt."""
    from grating_accuracy import meent_value

    problem = get_benchmark("diode")
    watch.repeat(meent_value, problem, problem.space.rvs(1, SEED)[0], 81)


def coating_rows(name, make):
    def job(label, function, designs=1, **options):
        return Job(
            f"{label}, {name}", partial(function, make=make, **options), 0.2, designs=designs
        )

    rivals = [
        job("tmm-faster", with_tmm_faster),
        job("tmm-fast", with_tmm_fast, n=1),
        job("tmm-fast, batch", with_tmm_fast, PEER_BATCH, n=PEER_BATCH),
    ]
    sizes = BITS if name == "filter4" else [BASE]
    yield Row(name, job("binopt simulate", singly), rivals, sizes)
    yield Row(
        "… in `evaluate_rows`", job("binopt simulate, batch", in_a_batch, BATCH), rivals, sizes
    )


def benchmark(name):
    return Job(f"binopt simulate, {name}", partial(singly, make=lambda _: get_benchmark(name)))


SIMULATORS = [
    *(row for name, make in COATINGS.items() for row in coating_rows(name, make)),
    Row("diode, 40 bits", benchmark("diode"), [Job("meent, diode", with_meent)]),
    Row("alloy, 256 bits", benchmark("alloy")),
]


def read_material(watch, size, suffix, read):
    """A file with a line for each observation."""
    nm = np.linspace(300, 2500, size.n)
    table = np.column_stack([nm, 1.5 + 100 / nm, 10 / nm])
    if suffix == "csv":
        lines = ["wavelength (nm),n,k", *(f"{w:.3f},{n:.5f},{k:.5f}" for w, n, k in table)]
    else:
        lines = ["DATA:", "  - type: tabulated nk", "    data: |"]
        lines += [f"        {w / 1000:.6f} {n:.5f} {k:.5f}" for w, n, k in table]
    path = Path(f"material.{suffix}")
    path.write_text("\n".join(lines) + "\n")
    watch.repeat(read, path)


def with_pandas(path):
    import pandas as pd

    return pd.read_csv(path)


def with_yaml(path):
    import yaml

    return np.loadtxt(yaml.load(path.read_text(), yaml.CSafeLoader)["DATA"][0]["data"].splitlines())


def reading(name, suffix, read):
    return Job(f"{name}, material {suffix}", partial(read_material, suffix=suffix, read=read), 0.2)


MATERIALS = [
    Row(
        f"`Material.from_file`, {suffix}",
        reading("binopt", suffix, Material.from_file),
        [reading(peer, suffix, read)],
        OBSERVATIONS,
    )
    for suffix, peer, read in (("csv", "pandas", with_pandas), ("yml", "PyYAML", with_yaml))
]
