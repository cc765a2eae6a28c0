"""Find a module's kernels and exported device functions, and check what is declared about them."""

import functools
import inspect
import keyword
import linecache
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any

from numba.cuda import types
from numba.cuda.dispatcher import _Kernel

from cubinet_runtime.jit import content_captures

from ..._model import extents
from ..._model.declaration import Declaration, reject_unknown_keys
from ..._model.manifest import Argument
from ..._model.program import Advice, Lowered, Spec
from ..._model.settings import KernelSettings, ModuleSettings
from ..._support.errors import BuildError, Failures, context, suggestion
from ..._support.paths import Locations
from ..sandbox.guesses import alternatives, answers, watching
from ..sandbox.importer import Importer
from ..sandbox.stubs import Stub
from . import (
    frozen_values,
    kernel_digests,
    omissions,
    recorded_values,
    references,
    signatures,
    stand_ins,
    type_descriptions,
    ufunc_loops,
)
from .lowering import Request
from .patches import fake_device
from .patches.dispatcher import compile_other_code, created, globals_as_declared
from .signatures import Signature

_JIT_OPTIONS = tuple(inspect.signature(_Kernel).parameters)[2:]  # after the function and types
_ADD_SIGNATURE = (
    'Give it one, as in @cuda.jit("(f4, f4[::1])") or @cubinet.export("(f4, f4[::1])"), '
    "or under 'signatures' in pyproject.toml."
)


@dataclass(frozen=True)
class Found:
    """A spec that still lacks its lowered signatures, and the requests that will give them."""

    outline: Spec
    requests: list[Request]
    unasked: bool = False  # see omissions.pardon
    guessed: bool = False  # nobody has declared its types, so those that compile will do

    def spec(self, lowered: list[Lowered]) -> Spec:
        if self.outline.ufunc:
            return ufunc_loops.finished(self.outline, lowered)
        return replace(self.outline, signatures=lowered)


@dataclass(frozen=True)
class _Candidate:
    name: str
    dispatcher: Any
    file: str
    line: int
    settings: KernelSettings | None = None

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def device(self) -> bool:
        return bool(self.dispatcher.targetoptions.get("device")) and not self.ufunc

    @property
    def ufunc(self) -> stand_ins.Origin | None:
        return stand_ins.origin_of(self.dispatcher)

    @property
    def declaration(self) -> Declaration:
        own = stand_ins.exported(self.dispatcher) or Declaration()
        return own.then(self.settings.declaration) if self.settings else own

    @property
    def exported(self) -> bool:
        return self.settings is not None or stand_ins.exported(self.dispatcher) is not None

    @property
    def unasked(self) -> bool:
        return self.ufunc is not None and not self.exported

    @property
    def wanted(self) -> bool:
        signed = bool(self.dispatcher.declared) and not self.device
        return self.exported or self.unasked or signed


def find(
    module: ModuleSettings, importer: Importer, failures: Failures
) -> tuple[list[Found], list[Advice]]:
    """The kernels that can be lowered. What is wrong with the others goes to `failures`."""
    fake_device.install(importer.job.architectures)
    stand_ins.install()
    survey = functools.partial(_survey, module, importer)
    with alternatives.rehearsals(survey, importer.job.jobs, importer.locations) as rehearsals:
        try:
            importer.run_setup()
            candidates = _candidates(module, importer)
            omissions.refuse_foreign(importer, failures)
            wanted, advice = _select(candidates, module, importer, failures)
        except BuildError:
            rehearsals.look_for_better_answers()
            raise
        for item in wanted:
            with failures.of(item.name), context(f"{item.where}: {item.name}"):
                frozen_values.refuse_stubs(item.dispatcher)
            if answers.handed_over:
                advice += frozen_values.changed_by_stubs(
                    item.name, item.dispatcher, importer.locations
                )
        found = []
        for item in wanted:
            if item.name not in failures:
                with failures.of(item.name), context(f"{item.where}: {item.name}"):
                    found.append(_examine(item, module))
        # Merely to import a kernel from the extension asks nothing of a stub.
        if found and any(label not in importer.finder.extensions for label, _ in answers.users):
            advice += rehearsals.watch()
        if answers.made:
            sound = [item for item in wanted if item.name not in failures]
            advice += rehearsals.compare(_portraits(sound), failures)
    answers.seal()
    found = [each for each in found if not (each.unasked and each.outline.name in failures)]
    if found or module.captures:
        advice += omissions.pardon([item for item in wanted if item.unasked], failures)
    return found, importer.finder.advice + advice


def _survey(module: ModuleSettings, importer: Importer) -> tuple[alternatives.Portraits, bool]:
    """A rehearsal of `find`. Kernels that are missing with other answers do not hide the rest."""
    compile_other_code(watching.original)
    found: list[_Candidate] = []
    own = {name: item for name, item in module.kernels.items() if item.origin is None}
    parts = [replace(module, kernels=own)] + [
        replace(module, sources=(), kernels={name: item})
        for name, item in module.kernels.items()
        if item.origin
    ]
    with suppress(BuildError):
        importer.run_setup()
        for part in parts.copy():
            with suppress(BuildError):
                found += [item for item in _candidates(part, importer) if item.wanted]
                parts.remove(part)
    watching.end()
    return _portraits(found), bool(found) and not parts


def _portraits(wanted: list[_Candidate]) -> alternatives.Portraits:
    extensions = kernel_digests.of_extensions() if wanted else {}
    described = {}
    for item in wanted:
        texts = []
        with suppress(BuildError):
            if item.ufunc:
                declared = ufunc_loops.declared_in(item.dispatcher, item.declaration)
                texts = [repr(each) for each in (*declared, replace(item.ufunc, made=None))]
            else:
                texts = [signature.text for signature in _signatures(item, item.declaration)]
        texts.append(repr(replace(item.declaration, signatures=(), types={})))
        described[item.name] = kernel_digests.of_kernel(item.dispatcher, texts) | extensions
    return described


def _candidate(
    name: str, dispatcher: Any, locations: Locations, settings: KernelSettings | None = None
) -> _Candidate:
    file = locations.portable(dispatcher.py_func.__code__.co_filename)
    return _Candidate(name, dispatcher, file, _line_of_def(dispatcher.py_func), settings)


def _candidates(module: ModuleSettings, importer: Importer) -> list[_Candidate]:
    sources = [importer.source(path) for path in module.sources]
    additions = {name: item for name, item in module.kernels.items() if item.origin is None}
    candidates = [
        _candidate(name, dispatcher, importer.locations, additions.get(name))
        for source in {id(source): source for source in sources}.values()
        for name, dispatcher in _defined_in(source)
    ]
    failures = Failures()
    for name, settings in module.kernels.items():
        with failures.of(name), context(f"pyproject.toml, kernel {name!r}"):
            if settings.origin:
                dispatcher = references.load(settings, importer)
                candidates.append(_candidate(name, dispatcher, importer.locations, settings))
            elif name not in (names := [item.name for item in candidates]):
                raise BuildError(
                    f"it has no 'from', and 'sources' lacks it. {suggestion(name, names)}"
                )
        # A failed import would only fail again, and a failed guess is retried at once.
        home = (settings.origin or "").partition(":")[0]
        if name in failures and (answers.made or (home and home not in sys.modules)):
            break
    failures.check()
    references.undo_swap(importer)
    # A kernel of `sources` that `from` names as well, under the same name, is one kernel.
    named = {(item.name, id(item.dispatcher)): item for item in candidates}
    return list(named.values())


def _select(
    candidates: list[_Candidate], module: ModuleSettings, importer: Importer, failures: Failures
) -> tuple[list[_Candidate], list[Advice]]:
    wanted = sorted((item for item in candidates if item.wanted), key=lambda item: item.name)
    wanted, crowded = _with_free_names(wanted)
    _check_names(wanted)
    unsigned = _uncalled([c for c in candidates if not c.wanted and not c.device], wanted)
    nameless = crowded + _nameless(candidates, module, importer)
    sources = [importer.source(path) for path in module.sources]
    nameless += omissions.in_sources(sources, importer)
    nameless += omissions.elsewhere(sources, [item.dispatcher for item in candidates], importer)
    if not wanted:
        failures.check()
        listed = "".join(f"\n  {item.where}: {item.name} has no signature" for item in unsigned)
        listed += "".join(f"\n  {note.file}:{note.line}: {note.message}" for note in nameless)
        files = ", ".join(importer.locations.portable(str(path)) for path in module.sources)
        raise BuildError(
            f"{module.name} has no kernel to compile (sources: {files or 'none'}).{listed}\n"
            f"A kernel needs a signature. {_ADD_SIGNATURE}"
        )
    advice = [
        Advice(f"{item.name} has no signature, so it is left out.", item.file, item.line)
        for item in unsigned
    ]
    return wanted, advice + nameless


def _defined_in(source: ModuleType) -> Iterator[tuple[str, Any]]:
    """The dispatchers that importing `source` made, each under the name that it has there."""
    names: dict[int, list[str]] = {}
    for name, value in vars(source).items():
        names.setdefault(id(stand_ins.of(value)), []).append(name)
    for dispatcher in created:
        if dispatcher.home is vars(source):
            own, bound = dispatcher.py_func.__name__, names.get(id(dispatcher))
            if bound:
                yield own if own in bound else bound[0], dispatcher
            elif dispatcher.py_func.__qualname__ == own and (
                isinstance(vars(source).get(own), Stub) or not stand_ins.origin_of(dispatcher)
            ):
                yield own, dispatcher  # a later definition hides it


def _nameless(
    candidates: list[_Candidate], module: ModuleSettings, importer: Importer
) -> list[Advice]:
    """Kernels that are declared in `sources`, but held only by a list, a class or the like."""
    files = {str(path) for path in module.sources}
    known = {id(item.dispatcher) for item in candidates}
    others = [
        item
        for dispatcher in created
        if id(dispatcher) not in known and (dispatcher.home or {}).get("__file__") in files
        for item in [_candidate(dispatcher.py_func.__qualname__, dispatcher, importer.locations)]
        if item.wanted
    ]
    return [
        Advice(
            f"{item.name} is left out, because no global of its file names it. Assign it to one.",
            item.file,
            item.line,
        )
        for item in _uncalled(others, [item for item in candidates if item.wanted])
    ]


def _line_of_def(function: FunctionType) -> int:
    """Python gives the line of the first decorator."""
    code = function.__code__
    if code.co_name == "<lambda>":
        return code.co_firstlineno
    following = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    offsets = (i for i, line in enumerate(following) if line.lstrip().startswith("def "))
    return code.co_firstlineno + next(offsets, 0)


def _with_free_names(wanted: list[_Candidate]) -> tuple[list[_Candidate], list[Advice]]:
    """A ufunc that nobody has asked for gives way to whatever else has its name."""
    taken = {item.name for item in wanted if not item.unasked}
    kept, advice = [], []
    for item in wanted:
        if item.unasked and (item.name in taken or _is_reserved(item.name)):
            message = f"{item.name} is left out, because the module has another use for that name."
            advice.append(Advice(message, item.file, item.line))
        else:
            kept.append(item)
            taken.add(item.name)
    return kept, advice


def _is_reserved(name: str) -> bool:
    ours = name in ("cuda", "_bind", "_runtime") or name.startswith("__")
    return ours or not name.isidentifier() or keyword.iskeyword(name)


def _check_names(wanted: list[_Candidate]) -> None:
    seen: dict[str, _Candidate] = {}
    for item in wanted:
        name = item.name
        if name in seen:
            raise BuildError(
                f"two kernels are named {name!r}: at {seen[name].where} and at {item.where}. "
                "Rename one, or put them in different modules."
            )
        if _is_reserved(name):
            raise BuildError(f"{item.where}: a module cannot hold a kernel named {name!r}.")
        seen[name] = item


def _uncalled(others: list[_Candidate], wanted: list[_Candidate]) -> list[_Candidate]:
    """Those of `others` that a compiled function calls are mere helpers."""
    used = {id(item.dispatcher) for item in wanted}
    for item in wanted if others else ():
        used |= {
            id(capture.value) for capture in content_captures.transitive(item.dispatcher.py_func)
        }
    return [item for item in others if id(item.dispatcher) not in used]


def _examine(item: _Candidate, module: ModuleSettings) -> Found:
    function = item.dispatcher.py_func
    declaration = item.declaration
    if not item.device:  # the JIT finds an unknown option only when it builds the kernel
        with context("cuda.jit"):
            reject_unknown_keys(item.dispatcher.targetoptions, _JIT_OPTIONS)
    recorded_values.check(item.dispatcher, module.recorded_values.get(item.name, {}))
    optimize = module.optimize if declaration.optimize is None else declaration.optimize
    if item.ufunc:
        about = item.dispatcher, item.ufunc, declaration
        planned = ufunc_loops.plan(_outline(item), *about, optimize)
        return Found(*planned, item.unasked, ufunc_loops.is_guessed(*about))
    arguments = _arguments(function)
    chosen = _signatures(item, declaration)
    names, described = [argument["name"] for argument in arguments], []
    for signature in chosen:
        with context(f"signature {signature.text}"):
            described.append([type_descriptions.describe(kind) for kind in signature.arguments])
            extents.check(declaration, names, described[-1])
    extents.check_specialize(declaration, names, described)
    spec = _outline(item)
    requests = [
        Request(item.name, spec.where(signature.text), item.dispatcher, signature, optimize)
        for signature in chosen
    ]
    return Found(spec, requests)


def outline(name: str, dispatcher: Any, locations: Locations) -> Spec:
    """The spec of a function that no setting names, still without its signatures."""
    return _outline(_candidate(name, dispatcher, locations))


def _outline(item: _Candidate) -> Spec:
    function = item.dispatcher.py_func
    with globals_as_declared(item.dispatcher):
        captured = frozen_values.listing(function)
    return Spec(
        name=item.name,
        doc=inspect.cleandoc(function.__doc__ or ""),
        file=item.file,
        line=item.line,
        origin=item.settings.origin if item.settings else None,
        device=item.device,
        arguments=_arguments(function),
        declaration=replace(item.declaration, signatures=(), types={}),
        captured=captured,
        signatures=[],
    )


def _signatures(item: _Candidate, declaration: Declaration) -> list[Signature]:
    function = item.dispatcher.py_func
    declared = [Signature(*pair) for pair in item.dispatcher.declared]
    declared += signatures.expand(declaration, function)
    if not declared and function.__annotations__:
        try:
            declared += signatures.from_annotations(function)
        except BuildError as error:
            raise BuildError(f"it has no signature, and {error} {_ADD_SIGNATURE}") from None
    if not declared:
        raise BuildError(f"it has no signature. {_ADD_SIGNATURE}")
    unique = {s.arguments: s for s in (signatures.complete(s, function) for s in declared)}
    if item.device and len(unique) > 1:
        raise BuildError(f"a C function has one signature, and this one has {len(unique)}.")
    texts = Counter(signature.text for signature in unique.values())
    for signature in unique.values():
        if texts[signature.text] > 1:  # the text names the entry point
            raise BuildError(f"two different signatures read {signature.text}. Keep one.")
        if not item.device and signature.returns not in (None, types.none):
            raise BuildError(f"a kernel returns nothing, not {signature.returns}.")
    return list(unique.values())


def _arguments(function: FunctionType) -> list[Argument]:
    arguments: list[Argument] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD or parameter.kind is parameter.VAR_POSITIONAL:
            raise BuildError(f"Numba cannot launch a kernel that takes {parameter}.")
        arguments.append({"name": name})
        if parameter.default is not parameter.empty:
            arguments[-1]["default"] = type_descriptions.constant(parameter.default)
    return arguments
