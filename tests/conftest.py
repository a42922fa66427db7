"""Tests run side by side, so each keeps to one BLAS thread. This must precede NumPy's import."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
