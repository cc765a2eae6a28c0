"""Replace those of Numba's analyses whose time grows with the square of a function's length.

Each gives the answer that Numba's own gives.
"""

import functools
import operator
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numba.cuda.core import analysis, ir, ir_utils, ssa, untyped_passes
from numba.cuda.core.controlflow import CFGraph
from numba.cuda.lowering import Lower

_DEEPEST = 50_000  # Numba recurses once for each block on a path

Names = Mapping[int, set[str]]  # by block


def install() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST))
    Lower._find_singly_assigned_variable = _find_temporaries
    CFGraph._find_back_edges = _back_edges
    analysis.compute_live_map = ir_utils.compute_live_map = _live_variables
    untyped_passes.fixup_var_define_in_scope = _define_in_scopes
    analysis.reduce = _reduce
    CFGraph._find_dominators = _dominators
    ssa._run_ssa = _single_assignments


def _find_temporaries(lower: Any) -> None:
    """Note the variables that are assigned once, and read in that block alone."""
    blocks = lower.func_ir.blocks
    assignments = Counter(
        statement.target.name
        for block in blocks.values()
        for statement in block.find_insts(ir.assign_types)
    )
    uses, definitions = analysis.compute_use_defs(blocks)
    homes = Counter(name for names in definitions.values() for name in names)
    once = {name for name in homes if homes[name] == assignments[name] == 1}
    once.difference_update(analysis.must_use_alloca(blocks), *uses.values())
    lower._singly_assigned_vars = set() if lower.func_ir.func_id.is_generator else once
    lower._blk_local_varmap = {}


def _back_edges(graph: Any, stats: object = None) -> set[tuple[int, int]]:
    found, seen = set(), {graph.entry_point()}
    path = {graph.entry_point(): [*graph._succs[graph.entry_point()]]}
    while path:
        block, untried = next(reversed(path.items()))
        if not untried:
            path.popitem()
        elif (successor := untried.pop()) in path:
            found.add((block, successor))
        elif successor not in seen:
            seen.add(successor)
            path[successor] = [*graph._succs[successor]]
    return found


def _dominators(graph: Any) -> dict[int, set[int]]:
    """Numba starts each block with the set of all blocks, and shrinks it many times."""
    parents = graph.immediate_dominators()
    found: dict[int, set[int]] = {}
    for block in reversed(graph._find_postorder()):
        found[block] = found.get(parents[block], set()) | {block}
    return found


def _single_assignments(blocks: dict[int, Any]) -> dict[int, Any]:
    """The SSA form. For each variable Numba rewrites all blocks, not just those that name it."""
    if not blocks:
        return {}
    graph = analysis.compute_cfg_from_blocks(blocks)
    frontiers = ssa._iterated_domfronts(graph)
    homes: defaultdict[str, dict[int, None]] = defaultdict(dict)
    for label, block in blocks.items():
        for statement in block.body:
            for variable in statement.list_vars():
                homes[variable.name][label] = None
    fixer, scope = ssa._FixSSAVars(ssa._CacheListVars()), ssa._get_scope(blocks)
    names = ssa._find_defs_violators(blocks, graph)
    blocks = {label: block.copy() for label, block in blocks.items()}
    for name in names:
        definitions: defaultdict[int, list[Any]] = defaultdict(list)
        phis: defaultdict[int, list[Any]] = defaultdict(list)
        state = {"scope": scope, "varname": name, "defmap": definitions}
        own = {label: blocks[label] for label in homes[name]}
        own = ssa._run_block_rewrite(own, state, ssa._FreshVarHandler())
        joins = ssa._compute_phi_locations(frontiers, definitions)
        state |= {"phimap": phis, "cfg": graph, "phi_locations": joins}
        blocks |= ssa._run_block_rewrite(own, state, fixer)
        for label, new in phis.items():
            blocks[label].body[:0] = new
    return blocks


def _live_variables(graph: Any, blocks: Iterable[int], uses: Names, definitions: Names) -> Names:
    """Those that each block needs on entry. Numba goes through the blocks in the slowest order."""
    backward = list(dict.fromkeys([*graph._find_postorder(), *blocks]))
    # What is used or defined on the way to a block grows with the function, so it is kept as bits.
    bit = {name: 1 << number for number, name in enumerate(set[str]().union(*uses.values()))}
    met = {b: sum(bit.get(name, 0) for name in uses[b] | definitions[b]) for b in backward}
    live = {block: set(uses[block]) for block in blocks}

    def meet(block: int) -> bool:
        before = met[block]
        met[block] = functools.reduce(
            operator.or_, map(met.__getitem__, graph._preds[block]), before
        )
        return met[block] != before

    def need(block: int) -> bool:
        later = set[str]().union(*map(live.__getitem__, graph._succs[block]))
        new = {name for name in later - definitions[block] - live[block] if met[block] & bit[name]}
        live[block] |= new
        return bool(new)

    for update, order in ((meet, backward[::-1]), (need, backward)):
        while sum(map(update, order)):
            pass
    return live


def _define_in_scopes(blocks: Mapping[int, Any]) -> None:
    """Numba does this for the scope of each block, though they share one."""
    used = [each for block in blocks.values() for at in block.body for each in at.list_vars()]
    for scope in {id(block.scope): block.scope for block in blocks.values()}.values():
        for variable in used:
            if variable.name not in scope.localvars:
                scope.localvars.define(variable.name, variable)


def _reduce(function: Callable[[Any, Any], Any], items: Iterable[Any], *start: Any) -> Any:
    """`functools.reduce`, but it joins sets without copying them at each step."""
    if function is operator.or_ and start and type(start[0]) is set:
        return start[0].union(*items)
    return functools.reduce(function, items, *start)
