"""The quicker analyses give Numba's own answers, on random graphs."""

import random

import pytest

from cubinet._frontends.numba_cuda.patches import restore_row_stack

pytestmark = pytest.mark.isolated


def test_liveness_back_edges_and_dominators_are_numbas():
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
        assert long_functions._dominators(graph) == graph._find_dominators()


def branching(a, n):
    b = c = 0
    for i in range(n):
        if a > i and b < 3:
            b, c = c, (a if i else b)
        elif a:
            late = b or c
            continue
        while c < i:
            c += 1
            if c == a:
                break
    return late + b if n else c


def test_the_ssa_form_is_numbas_and_leaves_other_blocks_alone(monkeypatch):
    restore_row_stack()
    from numba.cuda.compiler import run_frontend
    from numba.cuda.core import ssa

    from cubinet._frontends.numba_cuda.patches import long_functions

    rewrite = ssa._run_block_rewrite

    def form(convert):
        visited = []
        monkeypatch.setattr(
            ssa,
            "_run_block_rewrite",
            lambda blocks, *rest: visited.extend(blocks) or rewrite(blocks, *rest),
        )
        blocks = convert(run_frontend(branching).blocks)
        return [(label, [*map(str, block.body)]) for label, block in blocks.items()], len(visited)

    (ours, few), (numbas, many) = form(long_functions._single_assignments), form(ssa._run_ssa)
    assert ours == numbas
    assert "phi(" in str(ours)
    assert few < many / 2
