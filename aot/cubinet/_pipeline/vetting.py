"""Leave out the images of a mapping that need more registers than the cost model allowed for."""

from .._optimizer import resident_warps
from .._targets import Compiled, Skipped
from .images import Results, Unit

_SPARE = 32  # bytes of local memory, which cost less than joining gains


def vetted(results: Results) -> Results:
    """It adds a note to the signature for each image that it drops."""
    resources = {
        (unit.program.entry, unit.architecture): made.image["resources"]
        for unit, made in results
        if isinstance(made, Compiled) and "resources" in made.image
    }

    def objection(unit: Unit, made: Compiled | Skipped) -> str:
        if isinstance(made, Skipped):
            return made.reason
        variants = unit.signature.variants
        later = variants[next(n for n, each in enumerate(variants) if each is unit.variant) :]
        rivals = (
            resources.get((v.program.entry, unit.architecture)) for v in later if not v.mapping
        )
        own, rival = made.image.get("resources"), next(filter(None, rivals), None)
        if not (own and rival):
            return ""
        if max(own["spills"] - rival["spills"], own["local"] - rival["local"]) > _SPARE:
            return "it would keep values in local memory"
        least = (unit.variant.least_occupancy or 0) * resident_warps(rival["registers"])
        too_many = resident_warps(own["registers"]) < round(least)
        return f"it would need {own['registers']} registers" if too_many else ""

    kept, doubted = [], set()
    for unit, made in results:
        reason = "" if unit.variant.least_occupancy is None else objection(unit, made)
        # PTX says nothing of registers, so it goes by the cubins, which come before it.
        if not reason and unit.architecture.kind == "compute" and unit.program.entry in doubted:
            reason = "it does not suit one of the cubins"
        if reason:
            doubted.add(unit.program.entry)
            unit.signature.notes.append(
                f"Variant {unit.variant.name} is left out for {unit.architecture}: {reason}."
            )
        else:
            kept.append((unit, made))
    return kept
