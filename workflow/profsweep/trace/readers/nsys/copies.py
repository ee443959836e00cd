"""Names the copies of an Nsight Systems export as PyTorch does."""

# CUPTI's enumerations, in PyTorch's words. Migrations are of managed memory.
_COPIES = ("Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP")
_MIGRATIONS = {11: "HtoD", 12: "DtoH", 13: "DtoD"}
_MEMORIES = dict(enumerate(("Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static")))


def copy_name(kind: int, source: int, target: int) -> str:
    if kind in _MIGRATIONS:
        return f"Memcpy {_MIGRATIONS[kind]} (Managed -> Managed)"
    direction = _COPIES[kind if 0 <= kind < len(_COPIES) else 0]
    return f"Memcpy {direction} ({_MEMORIES.get(source, 'Unknown')} -> {_MEMORIES.get(target, 'Unknown')})"
