"""Times the `dataset` stage on a gzip HDF5 file of Walker2d's shapes, beside h5py reading it."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import common
import h5py
import numpy as np

BLOCK = 100_000

# Run in a process of its own, whose children's peak memory is then that of this one command.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def write(path: Path, rows: int) -> int:
    """Repeats one block of episodes, compressed once. Returns the size of the arrays in bytes."""
    rng = np.random.default_rng(0)
    states = rng.standard_normal((BLOCK // 1000, 1001, 17), dtype=np.float32)
    block = {
        "observations": states[:, :-1].reshape(BLOCK, 17),
        "next_observations": states[:, 1:].reshape(BLOCK, 17),
        "actions": rng.standard_normal((BLOCK, 6), dtype=np.float32),
        "rewards": rng.standard_normal(BLOCK, dtype=np.float32),
        "terminals": np.zeros(BLOCK, bool),
        "timeouts": np.arange(BLOCK) % 1000 == 999,
    }
    with h5py.File(path, "w") as file:
        for name, values in block.items():
            shape, chunks = (rows, *values.shape[1:]), (BLOCK // 8, 3)[: values.ndim]
            array = file.create_dataset(name, shape, values.dtype, chunks=chunks, compression="gzip")
            array[:BLOCK] = values
            for offset in [array.id.get_chunk_info(i).chunk_offset for i in range(array.id.get_num_chunks())]:
                _, chunk = array.id.read_direct_chunk(offset)
                for start in range(BLOCK, rows, BLOCK):
                    array.id.write_direct_chunk((start + offset[0], *offset[1:]), chunk)
    return sum(values.nbytes for values in block.values()) * rows // BLOCK


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    data, pipeline, cache = args.work / "data.hdf5", args.work / "load.toml", args.work / "cache"
    pipeline.write_text("[stages.dataset]\nsource = 'data.hdf5'\n")
    for rows in args.rows:
        size = write(data, rows)
        start = time.perf_counter()
        with h5py.File(data) as file:
            assert sum(array[:].nbytes for array in file.values()) == size
        peer, start = time.perf_counter() - start, time.perf_counter()
        command = [sys.executable, "-c", MEASURE, args.gelato, "run", pipeline, "--cache-dir", cache]
        peak = 1024 * int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        seconds = time.perf_counter() - start
        print(
            f"{rows} rows, {size / 1e6:.0f} MB: {seconds:.1f} s, {seconds / peer:.2f} of h5py;",
            end="",
        )
        print(f" peak {peak / 1e6:.0f} MB, {peak / size:.2f} of the arrays", flush=True)
        shutil.rmtree(cache)
        data.unlink()


if __name__ == "__main__":
    main()
