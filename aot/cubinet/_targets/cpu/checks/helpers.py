"""The checker's functions, and the small tests before them that LLVM inlines into a kernel."""

CHECK = "@cubinet_cpu_check_"
READ = "@cubinet.read"
_RECENT, _FREE_WORDS = 512, 40  # of `Checker` and `Region` in native/check/state.h

DECLARATIONS = f"""
declare i64 @llvm.fshr.i64(i64, i64, i64)
declare void {CHECK}begin(ptr, ptr)
declare void {CHECK}read(ptr, i64, i64, i64)
declare void {CHECK}write(ptr, i64, i64, i64, ptr)
declare ptr {CHECK}own() nounwind willreturn speculatable memory(none)
declare void {CHECK}read4(ptr, i64, ptr, ptr)
declare void {CHECK}read8(ptr, i64, ptr, ptr)
declare void {CHECK}write4(ptr, i64, i64, ptr)
declare void {CHECK}write8(ptr, i64, i64, ptr)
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


def read(size: int) -> str:
    """The check of a word's load. One from an array that the kernel only reads needs no call."""
    return f"""
define internal void {READ}{size}(ptr %address, i64 %site) {{
first:
  %own = call ptr {CHECK}own()
  %number = and i64 %site, {_RECENT - 1}
  %entry = getelementptr ptr, ptr %own, i64 %number
  %region = load ptr, ptr %entry
  %start = load i64, ptr %region
  %field = getelementptr i8, ptr %region, i64 {_FREE_WORDS + 2 * (size - 4)}
  %count = load i64, ptr %field
  %integer = ptrtoint ptr %address to i64
  %offset = sub i64 %integer, %start
  %word = call i64 @llvm.fshr.i64(i64 %offset, i64 %offset, i64 {size.bit_length() - 1})
  %free = icmp ult i64 %word, %count
  br i1 %free, label %done, label %examine
examine:
  call void {CHECK}read{size}(ptr %address, i64 %site, ptr %region, ptr %own)
  br label %done
done:
  ret void
}}"""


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
