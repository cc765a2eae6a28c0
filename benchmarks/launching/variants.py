"""A built kernel's variants: which ran, and the kernel as it would be with no rewrites."""


def without_rewrites(kernel):
    signatures = [
        each | {"variants": [v for v in each["variants"] if v["name"] in ("fast", "general")]}
        for each in kernel._entry["signatures"]
    ]
    return type(kernel)(kernel._module, kernel._entry | {"signatures": signatures})


def counts(kernel):
    return {variant["name"]: variant["launches"] for variant in kernel.info()[0]["variants"]}
