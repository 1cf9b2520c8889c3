"""The peers' side of the benchmarks. Each script runs in the peers' own environment."""
