"""The slab kernel against what transport theory gives in closed form."""

import numpy as np
import pytest

HISTORIES = 200_003


@pytest.fixture
def transport(kernels, on, rng):
    def run(layers, histories=HISTORIES):
        layers = np.array(layers, kernels.LAYER)
        states = np.frombuffer(bytearray(rng.bytes(16 * 777)), [("s0", "u8"), ("s1", "u8")])
        shapes = [(2, np.int64), (len(layers), np.int64), (len(layers), np.float64)]
        tallies = [on.put(np.zeros(*shape)) for shape in shapes]
        kernels.slab_transport(layers, histories, states, *tallies)
        escaped, absorbed, track = map(on.get, tallies)
        assert escaped.sum() + absorbed.sum() == histories
        return escaped, absorbed, track

    return run


def assert_fraction(count, expected):
    """Within four standard deviations of the binomial distribution."""
    deviation = np.sqrt(HISTORIES * expected * (1 - expected))
    assert np.all(abs(count - HISTORIES * expected) <= 4 * deviation)


def test_a_pure_absorber_attenuates_exponentially(transport):
    thickness, absorption = np.array([0.5, 2.0, 1.0, 0.25]), np.array([1.0, 0.0, 0.3, 4.0])
    escaped, absorbed, track = transport(
        [(*layer, 0) for layer in zip(thickness, absorption, strict=True)]
    )
    reaching = np.exp(-np.cumsum([0, *(thickness * absorption)]))
    assert escaped[0] == 0
    assert_fraction(escaped[1], reaching[-1])
    assert_fraction(absorbed, -np.diff(reaching))
    assert track[1] == pytest.approx(2.0 * (HISTORIES - absorbed[0]))  # the void


@pytest.mark.parametrize("albedo", [0.5, 0.9])
@pytest.mark.parametrize("thicknesses", [[np.inf], [0.3, 0.0, 0.7, 60.0]], ids=["whole", "cut"])
def test_a_half_space_reflects_as_chandrasekhar_found(transport, albedo, thicknesses):
    # Reflection of a normal beam is 1 - H(1) sqrt(1 - albedo), where H solves this equation.
    nodes, weights = np.polynomial.legendre.leggauss(64)
    mu, weights = np.append((nodes + 1) / 2, 1), np.append(weights / 2, 0)
    h = np.ones_like(mu)
    for _ in range(200):
        h = 1 / (np.sqrt(1 - albedo) + albedo / 2 * (weights * mu * h / (mu[:, None] + mu)).sum(1))

    escaped, absorbed, track = transport([(each, 1 - albedo, albedo) for each in thicknesses])
    assert_fraction(escaped[0], 1 - h[-1] * np.sqrt(1 - albedo))
    assert track * (1 - albedo) == pytest.approx(absorbed, rel=0.05)


@pytest.mark.parametrize("histories", [0, 1, 778])
def test_with_no_layers_every_particle_is_transmitted(transport, histories):
    assert transport([], histories)[0].tolist() == [0, histories]


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0])
def test_a_senseless_layer_does_not_trap_particles(transport, value):
    for layer in [(value, 1, 1), (1, value, 1), (1, 1, value)]:
        escaped, absorbed, _ = transport([(1, 0, 1), layer], 100)
        assert escaped.sum() + absorbed.sum() == 100
