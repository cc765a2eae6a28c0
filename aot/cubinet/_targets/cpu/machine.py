"""LLVM's optimiser and code generator, set up for the oldest processor of a platform."""

from functools import cache
from typing import Any

import llvmlite.binding as llvm

from ..._ir.module import Module
from ..._ir.parser import parse
from ..._ir.workarounds import to_llvm
from ..._support.errors import BuildError

_BASELINES = {"x86_64": "x86-64", "aarch64": "generic", "powerpc64le": "ppc64le"}


class Machine:
    def __init__(self, triple: str) -> None:
        processor = triple.partition("-")[0]
        if processor not in _BASELINES:
            raise BuildError(f"the cpu architecture does not support {processor} processors")
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        self.triple = triple
        self._machine = llvm.Target.from_triple(triple).create_target_machine(
            cpu=_BASELINES[processor], opt=2, reloc="pic", codemodel="small"
        )
        self._data = self._machine.target_data

    def adopt(self, module: Any) -> Any:
        module.triple = self.triple
        module.data_layout = str(self._data)
        return module

    def run(self, module: Module, *passes: str) -> Module:
        """Apply the passes that llvmlite calls `add_<name>_pass`."""
        parsed, manager = to_llvm(module), llvm.create_new_module_pass_manager()
        for name in passes:
            getattr(manager, f"add_{name}_pass")()
        manager.run(parsed, self._builder())
        return parse(str(parsed))

    def emit(self, module: Module) -> bytes:
        parsed, builder = to_llvm(module), self._builder()
        parsed.verify()
        builder.getModulePassManager().run(parsed, builder)
        return bytes(self._machine.emit_object(parsed))

    def _builder(self) -> Any:
        return llvm.create_pass_builder(self._machine, llvm.create_pipeline_tuning_options(2))


@cache
def machine_for(triple: str | None) -> Machine:
    return Machine(triple or llvm.get_process_triple())
