"""NumPy's side of TestNumPy: "write DIR" makes files for ReadArray, and "check DIR" checks those of WriteArray."""
import sys
import warnings

import numpy as np

what, folder = sys.argv[1:]
cells = np.arange(60).reshape(3, 4, 5)
arrays = {name: cells.astype(name) for name in ("int8", "uint16", "int64", "float32", "float64")}
arrays.update(bool=cells % 3 == 0, complex128=cells + 1j, vector=np.stack([cells, -cells], axis=-1).astype("int32"))
fields = [("Kind", "u1"), ("Position", "f8", (2,)), ("Charge", "i2")]
particle = arrays["particle"] = np.zeros(cells.shape, np.dtype(fields, align=True))
particle["Kind"], particle["Position"], particle["Charge"] = cells, np.stack([cells, cells**0], axis=-1), -2
arrays["greek"] = cells.astype([("Ρ", "f4")])

warnings.simplefilter("ignore")  # NumPy warns of the later versions.
for name, array in arrays.items():
    if what == "check":
        got = np.load(f"{folder}/{name}.npy")
        assert got.dtype == array.dtype and np.array_equal(got, array), (name, got.dtype, got)
        continue
    swapped = array.astype(array.dtype.newbyteorder())
    variants = {"c": array, "fortran": np.asfortranarray(array)}
    if array.dtype.names:
        variants["refused"] = swapped
        variants["lower"] = array.copy().view(np.dtype({
            "names": [field.lower() for field in array.dtype.names],
            "formats": [array.dtype[field] for field in array.dtype.names],
        }, align=True))
    else:
        variants["swapped"], variants["both"] = swapped, np.asfortranarray(swapped)
    for variant, saved in variants.items():
        for version in [3] if name == "greek" else [1, 2, 3]:
            with open(f"{folder}/{name}-{variant}-{version}.npy", "wb") as file:
                np.lib.format.write_array(file, saved, version=(version, 0))
