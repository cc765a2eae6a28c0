"""The C table through which the launcher finds the kernels that are linked in."""

from collections.abc import Sequence


def descriptor_symbol(entry: str) -> str:
    """The one global name in the object of `entry`: an ASCII identifier, whatever `entry` is."""
    escaped = (chr(byte) if bytes([byte]).isalnum() else f"_{byte:02x}" for byte in entry.encode())
    return "cubinet_kernel_" + "".join(escaped)


def table_source(entries: Sequence[str]) -> str:
    """C text that lists the kernels by name, in the order of `strcmp`."""
    symbols = [descriptor_symbol(entry) for entry in sorted(entries, key=str.encode)]
    return "\n".join(
        [
            "struct cubinet_cpu_kernel;",
            *(f"extern const struct cubinet_cpu_kernel {symbol};" for symbol in symbols),
            "const struct cubinet_cpu_kernel *const cubinet_cpu_kernels[] = {",
            *(f"    &{symbol}," for symbol in symbols),
            "    0,",
            "};",
            f"const unsigned cubinet_cpu_kernel_count = {len(symbols)};",
            "",
        ]
    )
