import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt.objectives import get_benchmark
from binopt.space import Binary, Categorical

GRATINGS = ["diode", "deflector-1000-60"]
MASKS = ["demux", "splitter", "six-ports"]
NAMES = ["filter2-9", "filter4-48", "labs-20", "glass-20", "nk-20", *GRATINGS, *MASKS]


@pytest.mark.parametrize(
    ("name", "bits", "expected"),
    [
        ("filter4-48", "000011110101000000001111000000111100000011110000", 0.43013912),
        ("filter4-48", "111100000011110000001111001010111111111010101111", 0.42140606),
        ("filter2-16", "1000111011000001", 1.43792270),
        ("filter2-20", "10011100000011100100", 0.84963109),
        ("labs-50", "0" * 50, -0.03092146),
        ("glass-50", "0" * 50, -0.07343989),
        ("nk-50", "0" * 50, 0.50769225),
    ],
)
def test_reference_values(name, bits, expected):
    problem = get_benchmark(name)
    [design] = problem.space.inverse_transform([list(map(int, bits))])
    assert problem(design) == pytest.approx(expected, abs=1e-7)


def test_spaces():
    assert get_benchmark("filter2-5").space == Categorical(["TiO2", "SiO2"], shape=5)
    four = ["SiO2", "Si3N4", "Al2O3", "TiO2"]
    assert get_benchmark("filter4-48").space == Categorical(four, shape=24)
    assert get_benchmark("diode").space.block == Binary((4, 10))


@given(st.lists(st.integers(0, 1), min_size=2, max_size=40), st.integers(0, 1000))
def test_problems_without_optics_match_their_definitions(x, seed):
    n, s = len(x), [2 * bit - 1 for bit in x]
    energy = sum(sum(s[i] * s[i + k] for i in range(n - k)) ** 2 for k in range(1, n))
    assert get_benchmark(f"labs-{n}")(x) == -(n**2) / (2 * energy)

    normal = np.random.default_rng(seed).normal(size=(n, n))
    pairs = sum(normal[i, j] * s[i] * s[j] for j in range(n) for i in range(j))
    assert get_benchmark(f"glass-{n}", seed)(x) == pytest.approx(pairs / n**1.5)

    table = np.random.default_rng(seed).random((n, 32))
    terms = [table[i, sum(2**j * x[(i + j) % n] for j in range(5))] for i in range(n)]
    assert get_benchmark(f"nk-{n}", seed)(x) == pytest.approx(np.mean(terms))


@pytest.mark.parametrize("name", NAMES)
def test_one_at_a_time_in_a_batch_in_threads_and_unpickled_agree(name):
    problem = get_benchmark(name)
    designs = problem.space.rvs(10 if name in GRATINGS else 100, 0)
    rows = problem.space.transform(designs)
    values = [problem(design) for design in designs]
    assert type(values[0]) is float
    assert problem.evaluate_rows(rows) == pytest.approx(values, abs=1e-12)
    copy = pickle.loads(pickle.dumps(problem))
    assert copy.evaluate_rows(rows, n_jobs=2) == pytest.approx(values, abs=1e-12)
    assert problem.evaluate_rows([]).shape == (0,)


@pytest.mark.parametrize("name", NAMES)
def test_bad_designs_and_rows_are_refused(name):
    problem = get_benchmark(name)
    with pytest.raises(ValueError, match="shape"):
        problem([0, 1])
    with pytest.raises(ValueError, match="not 0 or 1"):
        problem.evaluate_rows(np.full((1, problem.space.n_columns), 0.5))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("filter3-12", "Choose from alloy, demux"),
        ("deflector-950-50", "λ is 900, 1000 or 1100"),
        ("labs", "no benchmark"),
        ("nk-0", "no benchmark"),
        (48, "no benchmark"),
        ("filter4-7", "must be even"),
        ("labs-1", "at least 2"),
        ("glass-1000000", "the limit is"),
    ],
)
def test_bad_names_are_explained(name, message):
    with pytest.raises(ValueError, match=message):
        get_benchmark(name)


@pytest.mark.parametrize("name", [*NAMES, "alloy", "window"])
def test_the_score_of_the_outputs_is_the_value(name):
    problem = get_benchmark(name)
    designs = problem.space.rvs(3, 0)
    outputs = [problem.outputs(design) for design in designs]
    assert [problem.score(each) for each in outputs] == [problem(design) for design in designs]
    assert all(type(value) in (float, np.ndarray) for value in outputs[0].values())
    if name != "window":
        batch = {key: np.array([each[key] for each in outputs]) for key in outputs[0]}
        assert problem.score(batch) == pytest.approx([problem(design) for design in designs])


def test_the_window_has_the_filters_two_goals():
    window = get_benchmark("window")
    row = list(map(int, "000011110101000000001111000000111100000011110000"))
    [design] = window.space.inverse_transform([row])
    assert window(design) == pytest.approx({"visible": 0.892170, "infrared": 0.340299}, abs=1e-6)
    assert window.evaluate_rows([row] * 2).tolist() == [list(window(design).values())] * 2


def test_the_demultiplexer():
    demux = get_benchmark("demux")
    design = (np.arange(100) % 3 == 0).reshape(10, 10)
    expected = [1.150328, 0.943839, 0.956334, 1.106665]
    assert demux.outputs(design)["intensity"] == pytest.approx(expected, abs=1e-6)
    assert demux(design) == pytest.approx(0.956334 - 1.106665, abs=1e-6)
    assert demux.outputs(np.zeros((10, 10)))["intensity"] == pytest.approx(1)


def test_the_phase_masks_match_a_plain_fourier_transform():
    splitter, six_ports = get_benchmark("splitter"), get_benchmark("six-ports")
    assert splitter(np.zeros((12, 12))) == pytest.approx(8)
    x = np.random.default_rng(0).integers(2, size=(16, 16))
    powers = abs(np.fft.fftshift(np.fft.fft2(2 * x[:12, :12] - 1))[5:8, 5:8] / 144) ** 2
    assert splitter.outputs(x[:12, :12])["power"] == pytest.approx(powers)
    assert splitter(x[:12, :12]) == pytest.approx(81 * np.mean((powers - 1 / 9) ** 2))

    fields = np.exp(1j * np.pi * x * 1550 / np.arange(1450, 1651, 20)[:, None, None])
    powers = abs(np.fft.fft2(fields)[:, [0, 0, -1, -1, 1, 1], [-2, 2, -1, 1, -1, 1]] / 256) ** 2
    assert six_ports.outputs(x)["power"] == pytest.approx(powers)
    assert six_ports(x) == pytest.approx(-6 * powers.min(axis=1).mean())


@pytest.mark.parametrize(
    ("name", "bits", "efficiency"),
    [  # Seo et al., doi:10.1021/acsphotonics.1c00839
        ("900-50", "1111110101111111110011111111110001010000000010101101011101010001", 0.987),
        ("900-60", "1101001011001111001011100111001111111101111111110010111111111111", 0.997),
        ("900-70", "1111101110110101110111011011101111111011111111110110111111111111", 0.983),
        ("1000-50", "1111111011111111111100011001000100010111101000101101011111111011", 0.969),
        ("1000-60", "1000110111001111111101111111111001111111111111111100000010110110", 0.988),
        ("1000-70", "1101101000000000110111111111011111111110100111111111111111111100", 0.947),
        ("1100-50", "1111000001001000000111111001110011011111111101111111111111111111", 0.984),
        ("1100-60", "1111000000101101000000001011111011111011111111101111111111111111", 0.871),
        ("1100-70", "0001000010000010101111111101110111111110111111111111111111111000", 0.785),
    ],
)
def test_the_published_deflectors(name, bits, efficiency):
    deflector = get_benchmark(f"deflector-{name}")
    assert -deflector(list(map(int, bits))) == pytest.approx(efficiency, abs=0.002)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("diode", {"resolution": 1}), ("filter4-48", {"wavelengths_nm": range(300, 2501, 100)})],
)
def test_a_cheap_level_differs_from_the_benchmark_but_follows_it(name, parameters):
    exact, cheap = get_benchmark(name), get_benchmark(name, **parameters)
    assert cheap.space == exact.space
    rows = exact.space.transform(exact.space.rvs(20, 0))
    assert 0.4 < np.corrcoef(exact.evaluate_rows(rows), cheap.evaluate_rows(rows))[0, 1] < 0.9999
