"""The checker's functions, and the test of an index that LLVM inlines into a kernel."""

CHECK = "@cubinet_cpu_check_"

DECLARATIONS = f"""
declare void {CHECK}read(ptr, i64, i64, i64)
declare void {CHECK}write(ptr, i64, i64, i64, ptr)
declare void {CHECK}move(ptr, i64, i64, i64, ptr)
declare void {CHECK}access(ptr, i64, i64, i64, i64)
declare void {CHECK}poll(ptr)
declare void {CHECK}fence(i64)
declare void {CHECK}wait(i64, i64)
declare void {CHECK}idle(i64, i64)
declare void {CHECK}local(ptr, i64, ptr, i64)
declare ptr {CHECK}enter()
declare void {CHECK}leave(ptr)
declare void {CHECK}shared(ptr, i64)
declare void {CHECK}raise(i64, i64)
declare void {CHECK}axis(i64, i64) cold
declare void {CHECK}outside(ptr, i64, i64, i64) cold noreturn
"""


def index(name: str) -> str:
    """The definition of one of `checks.INDEX`, which takes an address and a site first."""
    kinds = name.rpartition(".")[2]
    tests, fits = [], "true"
    for i, kind in enumerate(kinds):
        # From -extent up to extent is one range of unsigned numbers, once extent is added.
        shift = f"%extent{i}" if kind == "s" else "0"
        if kind != "x":
            tests += [
                f"%shifted{i} = add i64 %index{i}, {shift}",
                f"%range{i} = add i64 %extent{i}, {shift}",
                f"%inside{i} = icmp ult i64 %shifted{i}, %range{i}",
                f"%fits{i} = and i1 {fits}, %inside{i}",
            ]
            fits = f"%fits{i}"
    axes = [f"i64 %index{i}, i64 %extent{i}" for i in range(len(kinds))]
    sliced, unsigned = (sum(1 << i for i, kind in enumerate(kinds) if kind == k) for k in "xu")
    parameters = ", ".join(["ptr %data, i64 %site", *axes])
    lines = [
        f"define internal void {name}({parameters}) {{",
        "start:",
        *tests,
        f"br i1 {fits}, label %inside, label %outside",
        "inside:",
        "ret void",
        "outside:",
        f"call void {name}.report({parameters}) noinline",
        "unreachable",
        "}",
        f"define internal void {name}.report({parameters}) {{",
        "start:",
        *(f"call void {CHECK}axis({axis})" for axis in axes),
        f"call void {CHECK}outside(ptr %data, i64 {sliced}, i64 {unsigned}, i64 %site)",
        "unreachable",
        "}",
    ]
    return "\n".join(lines)
