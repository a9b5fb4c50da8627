"""The study file. Every released version, as docs/study-file.md has it, must stay readable."""

FORMAT = "lm3l study"
VERSION = 2
MANIFEST, TABLE, MAPS, SOURCE = "study.json", "table.parquet", "maps.npz", "source.bin"
