"""Streams."""

from bench.measurements.entry import Measurement

MEASUREMENTS: dict[str, Measurement] = {}
