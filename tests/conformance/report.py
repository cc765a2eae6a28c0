"""Count the results of a run, and judge it."""

import re
from collections import Counter

from . import exceptions

REQUIRED = 0.98
REQUIRED_ON_CPU = 0.90  # of the tests that launch a kernel and need no CUDA C++


def report(results, cpu=False):
    """Print the counts. True if enough passed, and every failure is a known refusal."""
    unexpected = {name: r for name, r in results.items() if _is_unexpected(name, r, cpu)}
    shown = {name: r for name, r in results.items() if _is_unexpected(name, r, cpu=False)}
    for name, result in sorted(shown.items()):
        errors = [line[1:].strip() for line in result.detail.splitlines() if line.startswith("E ")]
        label = result.outcome.upper() if name in unexpected else "needs a GPU:"
        print(f"{label} {name}: {errors[0] if errors else result.detail[:200]}")

    every = Counter(result.outcome for result in results.values())
    launching = Counter(result.outcome for result in results.values() if result.variants)
    variants = Counter(name for result in results.values() for name in result.variants)
    counted = len(results) - every["excluded"] - every["skipped"]
    for label, count in [
        ("tests", len(results)),
        ("  excluded", every["excluded"]),
        ("  skipped, or expected to fail, by the suite", every["skipped"]),
        (
            "  needing a GPU, or refused" if cpu else "  refused on purpose",
            counted - every["passed"] - len(unexpected),
        ),
        ("  failed otherwise, or not run", len(unexpected)),
        ("  passed", every["passed"]),
        ("tests that launched through cubinet", launching["passed"] + launching["failed"]),
        ("  passed", launching["passed"]),
        ("tests that reached Numba's launcher", sum(r.escaped for r in results.values())),
        ("kernels compiled", sum(result.compiled for result in results.values())),
        *((f"  launched as the {name} variant", n) for name, n in sorted(variants.items())),
    ]:
        print(f"{label:46}{count:6}")
    if cpu:
        return _judge_cpu(results, launching["passed"]) and not unexpected
    share = every["passed"] / max(counted, 1)
    print(f"{share:.1%} of the {counted} tests that count passed; {REQUIRED:.0%} must")
    return share >= REQUIRED and not unexpected


def _judge_cpu(results, passed):
    """Every failure counts as a test that launches, even if it failed before it could."""
    failed = [result for result in results.values() if result.outcome in ("failed", "not run")]
    foreign = sum(exceptions.needs_cuda_cpp(result.detail) for result in failed)
    counted = passed + len(failed) - foreign
    share = passed / max(counted, 1)
    print(f"{'tests that failed for want of CUDA C++':46}{foreign:6}")
    print(
        f"{share:.1%} of the {counted} tests that launch a kernel and need no CUDA C++ passed; "
        f"{REQUIRED_ON_CPU:.0%} must"
    )
    return share >= REQUIRED_ON_CPU


def _is_unexpected(name, result, cpu):
    """With no GPU, a test may fail with any error, but not with a wrong result."""
    groups = [exceptions.find(kind, name) for kind in ["refused", "gpu_only"][: 1 + cpu]]
    listed = any(group["error"] in result.detail for group in groups if group)
    raised = re.search(r"^E +([\w.]+)", result.detail, re.MULTILINE)
    allowed = listed or (cpu and raised is not None and "AssertionError" not in result.detail)
    return result.outcome in ("failed", "not run") and (result.escaped or not allowed)
