"""A kind of import contract that import-linter lacks. pyproject.toml holds the contracts."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output


class AcyclicFiles(Contract):
    """No file imports itself, by any chain.

    The built-in `acyclic_siblings` misses a circle through a package's own `__init__.py`.
    """

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: Any) -> ContractCheck:
        importers = {name: graph.find_modules_that_directly_import(name) for name in graph.modules}
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"circle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check: ContractCheck) -> None:
        output.print_error("\n  imports ".join(check.metadata["circle"]))
