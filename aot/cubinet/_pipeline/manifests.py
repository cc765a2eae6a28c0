"""Write a module's manifest from what the stages have made."""

from dataclasses import asdict

from .._model import offsets
from .._model.manifest import FORMAT, DeviceFunction, Image, Kernel, Manifest, Signature, Variant
from .._model.program import Lowered, Spec, Specialization
from .._model.settings import ModuleSettings
from .._support.errors import BuildError
from .._targets import Compiled, Skipped
from .build import Build
from .images import Results
from .optimization import Optimized


def manifest_of(
    module: ModuleSettings,
    sources: dict[str, str],
    signatures: list[Optimized],
    results: Results,
    build: Build,
) -> Manifest:
    # A checked module keeps what has no `cpu` code, so that its package still imports.
    checked = [each.lowered.program.entry for each in signatures if each.lowered.program.sites]
    by_entry: dict[str, list[Image]] = {entry: [] for entry in checked}
    for unit, result in results:
        if isinstance(result, Compiled):
            by_entry.setdefault(unit.program.entry, []).append(result.image)
    _refuse_homeless(signatures, results, by_entry)
    kernels: dict[str, Kernel] = {}
    functions: dict[str, DeviceFunction] = {}
    for signature in signatures:
        spec = signature.spec
        if spec.device:
            functions[spec.name] = _function(signature, by_entry)
        else:
            kernel = kernels.setdefault(spec.name, _kernel(spec))
            if spec.ufunc:
                kernel["ufunc"] = spec.ufunc
            kernel["signatures"].append(_signature(signature, by_entry))
    options = {"optimize": module.optimize, "setup": module.setup, "stub": list(module.stub)}
    options |= {"check": True} if checked else {}
    return {
        "format": FORMAT,
        "module": module.name,
        "architectures": list(map(str, build.architectures)),
        "tools": build.tools,
        "options": options | ({"replace_jit": True} if module.replace_jit else {}),
        "sources": sources,
        "kernels": kernels,
        "functions": functions,
    }


def _refuse_homeless(
    signatures: list[Optimized], results: Results, by_entry: dict[str, list[Image]]
) -> None:
    for signature in signatures:
        general = signature.variants[-1].program
        if general.entry not in by_entry:
            reasons = "".join(
                f"\n  {unit.architecture}: {result.reason}"
                for unit, result in results
                if unit.program is general and isinstance(result, Skipped)
            )
            raise BuildError(
                f"{signature.spec.where(signature.lowered.text)}: none of the architectures can "
                f"hold it. Add a cubin architecture, such as sm_80.{reasons}"
            )


def _kernel(spec: Spec) -> Kernel:
    declared = spec.declaration
    written: Kernel = {
        "name": spec.name,
        "doc": spec.doc,
        "file": spec.file,
        "line": spec.line,
        "origin": spec.origin,
        "arguments": spec.arguments,
        "shapes": declared.shapes,
        "over": list(declared.over),
        "block": list(declared.block) if declared.block else None,
        "captured": spec.captured,
        "signatures": [],
    }
    for key in "grid", "batched", "outputs", "zeroed":
        if names := getattr(declared, key):
            written[key] = list(names)
    return written


def _signature(signature: Optimized, by_entry: dict[str, list[Image]]) -> Signature:
    lowered, general = signature.lowered, signature.variants[-1].program
    written: Signature = {
        "text": lowered.text,
        "types": signature.types,
        "parameters": lowered.parameters,
        "variants": [
            _variant(variant, lowered, by_entry[variant.program.entry])
            for variant in signature.variants
            if variant.program.entry in by_entry
        ],
        "options": asdict(general.options),
        "cooperative": general.cooperative,
        "carveout": lowered.carveout,
        "raises": lowered.raises,
    }
    if general.recursive:
        written["recursive"] = True
    if stack := signature.spec.declaration.stack:
        written["stack"] = stack
    if signature.loop_bounds:
        written["loop_bounds"] = signature.loop_bounds
    if signature.notes:
        written["notes"] = signature.notes
    if tuned := {name: list(v.gpus) for name, v in sorted(signature.tuned.items()) if v.gpus}:
        written["tuned"] = tuned
    if lowered.serves:
        written["serves"] = lowered.serves
    return written


def _variant(variant: Specialization, lowered: Lowered, images: list[Image]) -> Variant:
    written: Variant = {
        "name": variant.name,
        "entry": variant.program.entry,
        "conditions": variant.conditions,
        "images": images,
    }
    if variant.mapping:
        written["conditions"] = [*variant.conditions, {"kind": "mapped"}]
        written["mapping"] = variant.mapping
        if variant.architectures is not None:
            written["tuned"] = True
        written["parameters"] = offsets.of_asked_launch(lowered.parameters)
    return written


def _function(signature: Optimized, by_entry: dict[str, list[Image]]) -> DeviceFunction:
    spec, lowered = signature.spec, signature.lowered
    return {
        "name": spec.name,
        "doc": spec.doc,
        "file": spec.file,
        "line": spec.line,
        "arguments": spec.arguments,
        "text": lowered.text,
        "types": signature.types,
        "parameters": lowered.parameters,
        "returns": lowered.returns,
        "options": asdict(lowered.program.options),
        "captured": spec.captured,
        "images": by_entry[spec.name],
    }
