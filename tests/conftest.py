"""Tests run side by side, so each keeps to one BLAS thread, as do the processes that they start."""

import os
import signal

from threadpoolctl import threadpool_limits

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
threadpool_limits(1)  # a plugin may have loaded NumPy already
# A shell's background job inherits an ignored Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["example_reports", "example_table"]
