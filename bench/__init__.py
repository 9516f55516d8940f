"""Benchmarks of Tidings against its peers. Run `python -m bench --help`."""
