"""Scripts that rerun the papers' tables and the speed benchmarks. See README.md in this folder."""
