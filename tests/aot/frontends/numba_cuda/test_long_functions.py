"""The quicker analyses give Numba's own answers, on random graphs."""

import random

import pytest

from cubinet._frontends.numba_cuda.patches import restore_row_stack

pytestmark = pytest.mark.isolated


def test_liveness_and_back_edges_are_numbas():
    restore_row_stack()
    from numba.cuda.core import analysis
    from numba.cuda.core.controlflow import CFGraph

    from cubinet._frontends.numba_cuda.patches import long_functions

    chance = random.Random(0)
    for _ in range(300):
        blocks = dict.fromkeys(range(chance.randint(1, 12)))
        graph = CFGraph()
        for block in blocks:
            graph.add_node(block)
        for block in blocks:
            for successor in chance.choices([*blocks], k=chance.randint(0, 2)):
                graph.add_edge(block, successor)
        graph.set_entry_point(0)
        graph.process()
        uses, definitions = (
            {block: set(chance.sample("abcdefg", chance.randint(0, 2))) for block in blocks}
            for _ in range(2)
        )
        given = graph, blocks, uses, definitions
        assert long_functions._live_variables(*given) == analysis.compute_live_map(*given)
        assert long_functions._back_edges(graph) == graph._find_back_edges()
