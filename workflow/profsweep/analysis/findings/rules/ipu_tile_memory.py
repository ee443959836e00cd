"""A tile's memory is exceeded, or nearly so."""

from profsweep.analysis.findings.finding import Facts, Finding, sweep
from profsweep.wording import count, number, shortened

# Past this, a slightly larger batch or another SDK no longer compiles.
NEARLY_FULL_PCT = 95.0
# Tiles are never quite even. With the fullest this far above the mean, layout is the trouble and not size.
UNEVEN_PCT = 25.0
# Above this share of the fullest tile, a smaller batch has little left to free.
MOSTLY_ALWAYS_LIVE_PCT = 70.0


def check(facts: Facts) -> Finding | None:
    used = facts.figure("tile_memory_pct")
    if not used >= NEARLY_FULL_PCT:
        return None
    peak, capacity, mean = map(facts.figure, ("tile_peak_kb", "tile_memory_kb", "tile_mean_kb"))
    always, over = facts.figure("tile_always_live_kb"), int(facts.figure("tiles_out_of_memory"))
    fullest = facts.table("ipu_tiles").iloc[0]
    evidence = (
        f"Tile {fullest['tile']:.0f}, on IPU {fullest['ipu']:.0f}, needs {number(peak)} of {number(capacity)} KB, of "
        f"which {number(always)} KB are always live. The mean tile needs {number(mean)} KB."
    )
    if over:
        evidence += f" Memory runs out on {count(over, 'tile')} of {len(facts.table('ipu_tiles')):,}."
    if not (variables := facts.table("ipu_variables")).empty:
        largest = variables.iloc[0]
        evidence += f" The largest variable is {shortened(str(largest['name']))}, with {number(largest['size_mb'])} MB."

    trial = sweep("micro_batch", "1, 2, 4, 8", "--batch-size {{ micro_batch }}")
    if mean < capacity and facts.figure("tile_memory_imbalance_pct") >= UNEVEN_PCT:
        advice = (
            "The model would fit if it were spread evenly. Move layers off the fullest IPU, serialise the largest "
            "matrix product or embedding, or lower the available memory proportion."
        )
        trial = sweep("proportion", "0.1, 0.2, 0.4, 0.6", "--available-memory-proportion {{ proportion }}")
    elif 100 * always / peak >= MOSTLY_ALWAYS_LIVE_PCT:
        advice = (
            "Weights, optimizer state and code take most of it, so a smaller batch frees little. Use float16, keep "
            "the optimizer state off chip, or pipeline the model over more IPUs."
        )
        trial = sweep("precision", "32, 16", "--precision {{ precision }}")
    else:
        advice = (
            "Activations and temporary values take much of it. Use a smaller micro-batch with gradient accumulation, "
            "recompute activations, or lower the available memory proportion."
        )
    title = "The model does not fit in tile memory" if over else "Tile memory is nearly full"
    return Finding("ipu_tile_memory", None, evidence, advice, title, trial)
