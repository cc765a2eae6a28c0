"""Count the results of a run, and judge it."""

from collections import Counter

from . import exceptions

REQUIRED = 0.98


def report(results):
    """Print the counts. True if enough passed, and every failure is a known refusal."""
    unexpected = {name: result for name, result in results.items() if _is_unexpected(name, result)}
    for name, result in sorted(unexpected.items()):
        errors = [line[1:].strip() for line in result.detail.splitlines() if line.startswith("E ")]
        print(f"{result.outcome.upper()} {name}: {errors[0] if errors else result.detail[:200]}")

    every = Counter(result.outcome for result in results.values())
    launching = Counter(result.outcome for result in results.values() if result.variants)
    variants = Counter(name for result in results.values() for name in result.variants)
    counted = len(results) - every["excluded"] - every["skipped"]
    for label, count in [
        ("tests", len(results)),
        ("  excluded", every["excluded"]),
        ("  skipped, or expected to fail, by the suite", every["skipped"]),
        ("  refused on purpose", counted - every["passed"] - len(unexpected)),
        ("  failed otherwise, or not run", len(unexpected)),
        ("  passed", every["passed"]),
        ("tests that launched through cubinet", launching["passed"] + launching["failed"]),
        ("  passed", launching["passed"]),
        ("tests that reached Numba's launcher", sum(r.escaped for r in results.values())),
        ("kernels compiled", sum(result.compiled for result in results.values())),
        *((f"  launched as the {name} variant", n) for name, n in sorted(variants.items())),
    ]:
        print(f"{label:46}{count:6}")
    share = every["passed"] / max(counted, 1)
    print(f"{share:.1%} of the {counted} tests that count passed; {REQUIRED:.0%} must")
    return share >= REQUIRED and not unexpected


def _is_unexpected(name, result):
    refusal = exceptions.find("refused", name)
    refused = refusal is not None and refusal["error"] in result.detail and not result.escaped
    return result.outcome in ("failed", "not run") and not refused
