"""Data sets and jobs: SQL rows, files, readers and migrations."""
