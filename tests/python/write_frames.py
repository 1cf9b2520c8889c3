"""Writes the same frames of a moving dot, which are not square, in each layout that users keep them in."""

import sys
from pathlib import Path

import h5py
import numpy as np

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
frames = np.zeros((400, 9, 12, 3), np.uint8)
frames[np.arange(400), 4, np.arange(400) % 12] = [255, 128, 7]
rest = {"actions": rng.uniform(-1, 1, (400, 1)), "rewards": np.ones(400)}
np.savez(folder / "last.npz", observations=frames, **rest)
np.savez(folder / "first.npz", observations=frames.transpose(0, 3, 1, 2).astype(np.float32), **rest)
np.savez(folder / "fortran.npz", observations=np.asfortranarray(frames), **rest)
np.savez(folder / "grey.npz", observations=frames[..., 0], **rest)
np.savez(folder / "huge.npz", observations=np.zeros((400, 8, 200, 3), np.uint8), **rest)
with h5py.File(folder / "last.hdf5", "w") as file:
    for name, array in {"observations": frames, **rest}.items():
        file.create_dataset(name, data=array, compression="gzip")
