"""Writes random.zarr: 40 MB of noise in anemoi's layout, on which the training runs and learns nothing."""

import numpy as np
import zarr

# The variables that anemoi's default configs name.
CONSTANT = ["lsm", "sdor", "slor", "z"]
CYCLES = [f"{wave}_{of}" for of in ("latitude", "longitude", "julian_day", "local_time") for wave in ("sin", "cos")]
SURFACE = [*CONSTANT, *CYCLES, "insolation", "sp", "2d", "10u", "10v", "cp", "tp"]
VARIABLES = {name: {"param": name, "levtype": "sfc"} for name in SURFACE} | {
    f"{name}_{hpa}": {"param": name, "levtype": "pl", "levelist": hpa}
    for name, hpa in [("z", 500), ("q", 700), ("w", 700), ("t", 850), ("u", 850), ("v", 850)]
}
STATISTICS = {"minimum": np.min, "maximum": np.max, "mean": np.mean, "stdev": np.std}

# By default, training takes the years up to 2020 and validation takes 2021.
dates = np.arange("2020-01-01", "2021-01-08", np.timedelta64(6, "h"), dtype="datetime64[s]")
longitudes, latitudes = np.meshgrid(np.arange(0, 360, 15.0), np.linspace(75, -75, 11))
shape = (len(dates), len(VARIABLES), 1, latitudes.size)  # the 1 is the number of ensemble members
fields = np.random.default_rng(seed=1).uniform(size=shape)
changes = fields[1:] - fields[:-1]

store = zarr.open_group("random.zarr", mode="w")
store.array("data", fields.astype(np.float32), chunks=(1, *shape[1:]))
arrays = {"dates": dates, "latitudes": latitudes.ravel(), "longitudes": longitudes.ravel()}
for name, statistic in STATISTICS.items():
    arrays[name] = statistic(fields, axis=(0, 2, 3))
    arrays[f"statistics_tendencies_6h_{name}"] = statistic(changes, axis=(0, 2, 3))
for name, array in arrays.items():
    store.array(name, array)
store.attrs.put(
    {
        "frequency": "6h",
        "resolution": "15deg",
        "field_shape": latitudes.shape,
        "variables": list(VARIABLES),
        "variables_metadata": {name: {"mars": request} for name, request in VARIABLES.items()},
        "constant_fields": CONSTANT,
    }
)
