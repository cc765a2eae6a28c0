"""Find what an author would expect in a module, and what the module will not hold."""

from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any, Protocol

from numba.cuda.dispatcher import CUDADispatcher

from ..._model.export import declaration_of, marked
from ..._model.program import Advice
from ..._support.errors import BuildError, Failures
from ..sandbox import diagnostics
from ..sandbox.importer import Importer
from ..sandbox.stubs import Stub, explain
from . import stand_ins
from .patches.dispatcher import created


class Placed(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int: ...


def foreign_kernel(value: object) -> str | None:
    """Why it cannot be compiled, if it is the kernel of another compiler."""
    kind = type(value)
    if issubclass(kind, CUDADispatcher) or not (
        hasattr(kind, "forall") and hasattr(kind, "compile")
    ):
        return None
    if diagnostics.belongs_to_mlir(kind):
        return diagnostics.NOT_MLIR
    return f"it is a {kind.__module__}.{kind.__name__}, and cubinet compiles numba-cuda's kernels."


def refuse_foreign(importer: Importer, failures: Failures) -> None:
    """Functions that are marked for export, but that numba-cuda has not made."""
    for value, file, line in marked.values():
        kernel = value()
        if importer.locations.in_project(file) and kernel is not None:
            stub = isinstance(kernel, Stub) and f"it comes from {explain(kernel)}."
            if reason := stub or foreign_kernel(kernel):
                place = f"{importer.locations.portable(file)}:{line}"
                name = place if stub else getattr(kernel, "__name__", place)
                failures.add(name, BuildError(f"{place}: this cannot be exported: {reason}"))


def pardon(unasked: Iterable[Placed], failures: Failures) -> list[Advice]:
    """Turn into warnings the errors of ufuncs that are in `sources`, but not exported or listed.

    Their files may be there for the sake of other kernels, whose build must not fail for them.
    """
    advice = []
    for item in unasked:
        if item.name in failures:
            reason = failures.pardon(item.name)
            reason = reason.removeprefix(f"{item.file}:{item.line}: {item.name}: ")
            advice.append(Advice(f"{item.name} is left out: {reason}", item.file, item.line))
    return advice


def in_sources(sources: Sequence[ModuleType], importer: Importer) -> Iterator[Advice]:
    """The other compilers' kernels that these files define."""
    reasons: dict[FunctionType, str] = {}
    for value in (value for source in sources for value in vars(source).values()):
        if (reason := foreign_kernel(value)) and not declaration_of(value):
            reasons[getattr(value, "py_func", value)] = reason
    for function, reason in reasons.items():
        if isinstance(function, FunctionType):
            yield _advice(function, reason, importer)


def elsewhere(
    sources: Sequence[ModuleType], known: Sequence[Any], importer: Importer
) -> Iterator[Advice]:
    """Kernels from the project's other files: marked ones, and signed ones that a source imports.

    `known` are the dispatchers that are accounted for.
    """
    modules = [importer.job.module, *importer.job.project.modules.values()]
    listed = {str(path) for module in modules for path in module.sources}
    others = [module for module in modules if module.name != importer.job.module.name]
    origins = [k.origin.split(":") for m in others for k in m.kernels.values() if k.origin]
    imported = {id(stand_ins.of(value)) for source in sources for value in vars(source).values()}
    for dispatcher in created:
        function, home = dispatcher.py_func, dispatcher.home or {}
        signed = dispatcher.declared and not dispatcher.targetoptions.get("device")
        signed = signed or stand_ins.origin_of(dispatcher) is not None
        if not (stand_ins.exported(dispatcher) or (signed and id(dispatcher) in imported)):
            continue
        file, own = home.get("__file__"), function.__qualname__.partition(".")[0]
        if not file or file in listed or not importer.locations.in_project(file):
            continue
        if any(own == name.partition(".")[0] for _, name in origins):
            continue
        if not any(dispatcher is each for each in known):
            reason = f"no module has {importer.locations.portable(file)} among its 'sources'."
            yield _advice(function, reason, importer)


def _advice(function: FunctionType, reason: str, importer: Importer) -> Advice:
    code = function.__code__
    file = importer.locations.portable(code.co_filename)
    return Advice(f"{function.__name__} is left out: {reason}", file, code.co_firstlineno)
