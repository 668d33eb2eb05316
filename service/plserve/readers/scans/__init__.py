"""Instrument files: a reader for each format, and `collecting`, which makes one table of many."""
