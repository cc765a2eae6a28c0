"""Lower one signature to NVVM IR, by the steps that Numba's JIT takes before it needs a GPU."""

import hashlib
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir
from numba.cuda import dispatcher as numba_dispatcher
from numba.cuda import types
from numba.cuda.compiler import compile_cuda, kernel_fixup
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.cudadrv import nvvm

from ..._model.program import Lowered, Options, Program
from ..._support.errors import BuildError, context
from ..._support.paths import Locations
from . import advice, c_abi, ir_modules, parameter_layout, type_descriptions
from .compile_errors import compile_failure
from .exceptions import describe, keep_position
from .links import gather
from .patches import checks, language, long_functions, markers, numbers, observers
from .patches.dispatcher import globals_as_declared
from .signatures import Signature

_CARVEOUTS = {"default": -1, "maxl1": 0, "maxshared": 100}


@dataclass(frozen=True)
class Request:
    name: str
    where: str  # file, line, name and signature, for messages
    dispatcher: Any
    signature: Signature
    optimize: bool
    check: bool = False  # mark the code for the checker

    @property
    def device(self) -> bool:
        return bool(self.dispatcher.targetoptions.get("device"))

    @property
    def optimizing(self) -> bool:
        """Code that is to be debugged or checked stays as it was written."""
        options = _options(self)
        return self.optimize and options.opt and not options.debug and not self.check

    @property
    def entry(self) -> str:
        """A symbol that depends on this name and signature alone."""
        if self.device:
            return self.name
        tag = hashlib.sha256(f"{self.name}{self.signature.text}".encode()).hexdigest()[:8]
        return f"{re.sub(r'[^A-Za-z0-9_]', 'u', self.name)}_{tag}"


def warm_up() -> None:
    """Numba loads its typing and lowering tables at first use. Do that once, before the forks."""

    def touch(array: Any) -> None:
        for index in range(len(array)):
            array[index] += 1

    with global_compiler_lock:
        compile_cuda(touch, types.void, (types.float32[:],), cc=_capability())


def lower(request: Request, locations: Locations) -> Lowered:
    """Call this in a fork that lowers nothing else: it leaves Numba changed."""
    settings = request.dispatcher.targetoptions
    options = _options(request)
    optimizing = request.optimizing
    long_functions.install()
    numbers.install()
    language.install()
    if optimizing:
        markers.install()
    findings = advice.Findings()
    marking = checks.marking(request.name, request.dispatcher, locations) if request.check else None
    with (
        observers.one_exception_table() as exceptions,
        findings.watching(),
        marking or nullcontext(str) as sites,
    ):
        result = _compile(request, locations)
    with context(request.where):
        arguments = [type_descriptions.describe(kind) for kind in request.signature.arguments]
        returns = type_descriptions.describe(result.signature.return_type)
        parameters = parameter_layout.parameters(arguments)
        if request.device:
            c_abi.check(request.name, arguments, returns)
        program, linked_files = _program(request, result, request.entry, locations)
        program = replace(program, sites=sites())
    carveout = settings.get("shared_memory_carveout")
    raises = options.debug and not request.device
    return Lowered(
        text=request.signature.text,
        types=arguments,
        returns=returns,
        parameters=parameters,
        program=program,
        optimize=optimizing,
        carveout=_CARVEOUTS[carveout.lower()] if isinstance(carveout, str) else carveout,
        raises=describe(exceptions, locations) if raises else None,
        advice=findings.advice(
            request.name,
            request.signature.arguments,
            program,
            locations,
            None if request.device else (arguments, parameters),
        ),
        linked_files=linked_files,
    )


def _capability() -> tuple[int, int]:
    major, minor = numba_dispatcher.get_current_device().compute_capability
    return major, minor


def _options(request: Request) -> Options:
    settings = request.dispatcher.targetoptions
    return Options(
        fastmath=bool(settings.get("fastmath")),
        opt=bool(settings.get("opt", True)),
        debug=bool(settings.get("debug")),
        lineinfo=bool(settings.get("lineinfo")),
        lto=bool(settings.get("lto")),
        max_registers=settings.get("max_registers"),
    )


def _compile(request: Request, locations: Locations) -> Any:
    function, options = request.dispatcher.py_func, _options(request)
    nvvm_options = {"fastmath": options.fastmath, "opt": 3 if options.opt else 0}
    # By this counter Numba knows a call of the function itself for recursion.
    recursion = request.dispatcher._compiling_counter if request.device else nullcontext()
    try:
        with global_compiler_lock, recursion, globals_as_declared(request.dispatcher):
            return compile_cuda(
                function,
                request.signature.returns if request.device else types.void,
                request.signature.arguments,
                debug=options.debug,
                lineinfo=options.lineinfo,
                fastmath=options.fastmath,
                nvvm_options=nvvm_options | ({"g": None} if options.debug else {}),
                cc=_capability(),
                max_registers=options.max_registers,
                lto=options.lto,
            )
    except Exception as error:
        definition = function.__code__.co_filename, function.__code__.co_firstlineno
        label = f"{request.name}{request.signature.text}"
        raise compile_failure(error, label, definition, locations) from error


def _program(
    request: Request, result: Any, entry: str, locations: Locations
) -> tuple[Program, list[str]]:
    """The program of a compile result, which it uses up, and the author's files that it links."""
    library, options = result.library, _options(request)
    _refuse_host_state(request, result)
    function = library.get_function(result.fndesc.llvm_func_name)
    if request.device:
        function = c_abi.wrap(result, function)
    else:
        _make_kernel(function, options, request.dispatcher.targetoptions.get("launch_bounds"))
    modules = ir_modules.read(library, function.name, entry, locations, simplify=request.optimizing)
    links = gather(request.dispatcher, library, modules)
    if request.device and any(item.builtin for item in links.inputs):
        raise BuildError(
            "an exported device function cannot use reshape or the arithmetic of 16-bit and "
            "8-bit floats, which need Numba's own C++ helpers."
        )
    program = Program(
        entry,
        tuple(map(str, modules)),
        options,
        links.inputs,
        links.include_dirs,
        library.use_cooperative,
        ir_modules.recurse(modules),
        ir_modules.large_tables(modules),
    )
    return program, links.files


def _refuse_host_state(request: Request, result: Any) -> None:
    if result.library.referenced_objects:
        raise BuildError(
            "it captures a device array, whose address would mean nothing in another process. "
            "Pass the array as an argument."
        )
    if request.dispatcher.targetoptions.get("extensions"):
        raise BuildError("extensions= runs Python at each launch, which a wheel cannot do.")
    if (result.metadata or {}).get("launch_config_sensitive"):
        raise BuildError("its code depends on the launch's shape, which a build does not know.")


def _make_kernel(function: ir.Function, options: Options, launch_bounds: Any) -> None:
    kernel_fixup(function, options.debug)
    try:
        nvvm.set_launch_bounds(function, launch_bounds)
    except ValueError as error:
        raise BuildError(str(error)) from error
    module = function.module
    if options.max_registers and launch_bounds is None:  # a linker's option would not reach PTX
        limit = ir.Constant(ir.IntType(32), options.max_registers)
        module.add_named_metadata("nvvm.annotations", [function, "maxnreg", limit])
    if options.debug:
        keep_position(function)
