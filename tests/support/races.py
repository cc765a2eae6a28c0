"""Find work that a real GPU would be free to run in the wrong order."""

from collections import defaultdict

LEGACY = 1


def unordered_pairs(calls):
    """Pairs of calls that touch one allocation with no stream, event or host wait between them."""
    done = set()  # the calls, by position, that the host has waited for
    before = defaultdict(set)  # stream or event -> the calls that its next work comes after
    blocking, sizes, last_use = set(), {}, {}
    for position, call in enumerate(calls):
        if call.status != 0:
            continue
        if call.name.startswith("cuMemAlloc"):
            sizes[call.address] = call.size
            last_use.pop(call.address, None)
        if call.stream is None:
            if call.host_waits:
                done |= set(range(position))
            continue
        legacy = (call.context, LEGACY)
        stream = (call.context, call.stream) if call.stream <= 2 else (None, call.stream)
        if call.blocking:
            blocking.add((call.owner or call.context, stream))
            before[stream] |= before[call.owner or call.context, LEGACY]
        if stream == legacy:
            before[stream].update(
                *(before[s] for context, s in blocking if context == call.context)
            )
        if call.name == "cuStreamWaitEvent":
            before[stream] |= before[call.event]
        addresses = [call.to, getattr(call, "from"), *(call.words if call.parameters else [])]
        for start, size in sizes.items():
            if any(address and start <= address < start + size for address in addresses):
                earlier = last_use.get(start)
                if earlier is not None and earlier not in before[stream] and earlier not in done:
                    yield calls[earlier], call
                last_use[start] = position
        before[stream].add(position)
        if call.name == "cuEventRecord":
            before[call.event] = set(before[stream])
        if call.host_waits:
            done |= before[stream]
