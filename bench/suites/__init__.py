"""The suites of run.py. Each has `add_options(parser)` and `run(bench, options)`."""
