# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""Sums over the rows of a design, for each member of a batch.

The design is copied a block of rows at a time, padded with zeros, and everything made from a block
is used while it is still in cache. Rows lie along the lanes, and `size` counts a block's vectors.
"""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memcpy, memset


cdef extern from "dispatch.h" nogil:
    int widest_vectors()
    void dispatch(void *job, int bits)


cdef extern from "vectors.h" nogil:
    # Cython never sees the real types. It needs six that differ, and that mix in arithmetic.
    ctypedef signed char floats128
    ctypedef short floats256
    ctypedef int floats512
    ctypedef long doubles128
    ctypedef long long doubles256
    ctypedef unsigned int doubles512
    int LANE(const void *vectors, Py_ssize_t i)
    void SET_LANE(void *vectors, Py_ssize_t i, int value)
    Py_ssize_t LANE_BYTES(const void *vectors)


ctypedef fused real:
    float
    double


ctypedef fused vector:
    floats128
    floats256
    floats512
    doubles128
    doubles256
    doubles512


cdef enum:
    TALL = 4  # A tile of TALL by WIDE vectors of totals fits in the registers of any processor
    WIDE = 3
    RUN = 192  # The bytes in WIDE of the widest vectors
    BLOCK_BYTES = 524288
    SHORTEST = 1024  # Bytes in a row of a block
    LONGEST = 4096


cdef enum Task:
    GRAM, FORMS, POWERS


cdef struct Job:
    Task task
    bint single
    Py_ssize_t batch, p, n, q, k
    Py_ssize_t t_step, directions_step  # 0 where the members share them
    const void *t
    const void *weights
    const void *directions
    const int *powers
    bint pulled  # Whether the last of the k weights is for `pulls`
    double *sums
    double *pulls
    Py_ssize_t block  # Its rows
    void *scratch


cdef inline void padded(
    vector *to, const void *given, Py_ssize_t start, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t used = count * LANE_BYTES(to)
    memcpy(to, <const char *> given + start * LANE_BYTES(to), used)
    memset(<char *> to + used, 0, size * sizeof(vector) - used)


cdef inline void combine(
    vector *out, vector *by, vector *t, Py_ssize_t p, Py_ssize_t size
) noexcept nogil:
    """out[r] = sum over j < p of by[j, r] t[j], for TALL rows r."""
    cdef vector totals[TALL][WIDE]
    cdef Py_ssize_t i = 0, j, r, v
    while i < size:
        for r in range(TALL):
            for v in range(WIDE):
                totals[r][v] = LANE(by, r) * t[i + v]
        for j in range(1, p):
            for r in range(TALL):
                for v in range(WIDE):
                    totals[r][v] += LANE(by, j * TALL + r) * t[j * size + i + v]
        for r in range(TALL):
            for v in range(WIDE):
                out[r * size + i + v] = totals[r][v]
        i += WIDE


cdef inline double across(vector *total) noexcept nogil:
    cdef vector added
    cdef Py_ssize_t lane
    SET_LANE(&added, 0, 0)
    for lane in range(<Py_ssize_t> sizeof(vector) // LANE_BYTES(total)):
        SET_LANE(&added, 0, LANE(&added, 0) + LANE(total, lane))
    return LANE(&added, 0)


cdef inline void add_products(
    double *out,
    Py_ssize_t step,
    Py_ssize_t rows,
    vector *left,
    vector *right,
    Py_ssize_t columns,
    Py_ssize_t size,
) noexcept nogil:
    """out[r * step + c] += left[r] . right[c]. It reads TALL rows, and whole tiles of columns."""
    cdef vector totals[TALL][WIDE]
    cdef Py_ssize_t first = 0, i, r, c
    while first < columns:
        for r in range(TALL):
            for c in range(WIDE):
                totals[r][c] = left[r * size] * right[(first + c) * size]
        for i in range(1, size):
            for r in range(TALL):
                for c in range(WIDE):
                    totals[r][c] += left[r * size + i] * right[(first + c) * size + i]
        for r in range(TALL):
            for c in range(WIDE):
                if r < rows and first + c < columns:
                    out[r * step + first + c] += across[vector](&totals[r][c])
        first += WIDE


cdef inline void scale(
    vector *out, vector *rows, vector *by, Py_ssize_t step, Py_ssize_t size
) noexcept nogil:
    """out[r] = rows[r] * by[r * step], for TALL rows r."""
    cdef Py_ssize_t r, i
    for i in range(size):
        for r in range(TALL):
            out[r * size + i] = rows[r * size + i] * by[r * step + i]


cdef inline void gram(
    Job *job, Py_ssize_t member, vector *t, vector *w, vector *work, Py_ssize_t size
) noexcept nogil:
    """The lower triangle."""
    cdef Py_ssize_t p = job.p, first = 0, rows
    while first < p:
        rows = min(<Py_ssize_t> TALL, p - first)
        scale[vector](work, t + first * size, w, 0, size)
        add_products[vector](
            job.sums + (member * p + first) * p, p, rows, work, t, first + rows, size
        )
        first += TALL


cdef inline void forms(
    Job *job, Py_ssize_t member, vector *t, vector *out, vector *work, Py_ssize_t size
) noexcept nogil:
    """x' matrix x, with the upper triangle folded onto the lower one. An ill-conditioned inverse
    is not quite symmetric, and its errors cancel only in that sum."""
    cdef vector *matrix = <vector *> job.directions
    cdef Py_ssize_t p = job.p, first = 0, rows, r, i, j, below, above
    cdef vector *by = work + 3 * TALL * size
    memset(out, 0, size * sizeof(vector))
    while first < p:
        rows = min(<Py_ssize_t> TALL, p - first)
        for r in range(rows):
            for j in range(first + rows):
                below, above = (member * p + first + r) * p + j, (member * p + j) * p + first + r
                SET_LANE(by, j * TALL + r, LANE(matrix, below) + (j < first) * LANE(matrix, above))
        combine[vector](work, by, t, first + rows, size)
        for r in range(rows):
            for i in range(size):
                out[i] += work[r * size + i] * t[(first + r) * size + i]
        first += TALL


cdef inline void powers(
    Job *job, Py_ssize_t member, vector *t, vector *w, vector *work, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t p = job.p, k = job.k - job.pulled, first = 0, rows, start, stop, at, r, j
    cdef vector *moves = work
    cdef vector *squares = work + TALL * size
    cdef vector *higher = work + 2 * TALL * size
    cdef vector *by = work + 3 * TALL * size
    cdef int power
    while first < job.q:
        rows, at = min(<Py_ssize_t> TALL, job.q - first), member * job.q + first
        for r in range(rows):
            for j in range(p):
                start = member * job.directions_step + (first + r) * p
                SET_LANE(by, j * TALL + r, LANE(<vector *> job.directions, start + j))
        combine[vector](moves, by, t, p, size)
        scale[vector](squares, moves, moves, size, size)
        start = 0
        while start < k:
            power, stop = job.powers[start], start + 1
            while stop < k and job.powers[stop] == power:
                stop += 1
            if power > 2:
                scale[vector](higher, squares, moves if power == 3 else squares, size, size)
            add_products[vector](
                job.sums + at * k + start,
                k,
                rows,
                higher if power > 2 else squares,
                w + start * size,
                stop - start,
                size,
            )
            start = stop
        if job.pulled:
            scale[vector](higher, squares, w + k * size, 0, size)
            add_products[vector](job.pulls + at * p, p, rows, higher, t, p, size)
        first += TALL


cdef inline void sweep(Job *job, vector *t) noexcept nogil:
    """`t` is the scratch: the design's block, then the weights', then room to work."""
    cdef Py_ssize_t p = job.p, n = job.n, start = 0, rows, size, member, i, j
    cdef Py_ssize_t item = LANE_BYTES(t)
    cdef vector *w
    cdef vector *work
    while start < n:
        rows = min(job.block, n - start)
        size = ((rows * item - 1) // (WIDE * sizeof(vector)) + 1) * WIDE
        w = t + (p + TALL) * size
        work = w + (job.k + WIDE) * size
        for member in range(job.batch):
            if job.t_step or not member:
                for j in range(p):
                    padded[vector](t + j * size, job.t, member * job.t_step + j * n + start, rows, size)
            for j in range(job.k):
                padded[vector](w + j * size, job.weights, (j * job.batch + member) * n + start, rows, size)
            if job.task == GRAM:
                gram[vector](job, member, t, w, work, size)
            elif job.task == POWERS:
                powers[vector](job, member, t, w, work, size)
            else:
                forms[vector](job, member, t, w, work, size)
                memcpy(<char *> job.sums + (member * n + start) * item, w, rows * item)
        start += rows
    if job.task == GRAM:
        for member in range(job.batch):
            for i in range(p):
                for j in range(i):
                    job.sums[(member * p + j) * p + i] = job.sums[(member * p + i) * p + j]


cdef inline void run_job "run_job"(void *pointer, int bits) noexcept nogil:
    cdef Job *job = <Job *> pointer
    if job.single:
        if bits == 512:
            sweep[floats512](job, <floats512 *> job.scratch)
        elif bits == 256:
            sweep[floats256](job, <floats256 *> job.scratch)
        else:
            sweep[floats128](job, <floats128 *> job.scratch)
    elif bits == 512:
        sweep[doubles512](job, <doubles512 *> job.scratch)
    elif bits == 256:
        sweep[doubles256](job, <doubles256 *> job.scratch)
    else:
        sweep[doubles128](job, <doubles128 *> job.scratch)


cdef Job started(Task task, const real[:, :, ::1] t, Py_ssize_t batch) except *:
    cdef Job job
    memset(&job, 0, sizeof(Job))
    if t.shape[0] not in (1, batch):
        raise ValueError("there must be one design, or one for each member")
    job.task, job.single, job.t = task, real is float, &t[0, 0, 0]
    job.batch, job.p, job.n = batch, t.shape[1], t.shape[2]
    job.t_step = job.p * job.n * (t.shape[0] > 1)
    return job


cdef int finish(Job *job, bint fitting, int bits) except -1:
    if not fitting:
        raise ValueError("the arrays' shapes do not match")
    cdef Py_ssize_t item = sizeof(float) if job.single else sizeof(double)
    cdef Py_ssize_t height = job.p + job.k + WIDE + 4 * TALL
    cdef Py_ssize_t blocks = job.n * item // min(max(BLOCK_BYTES // height, SHORTEST), LONGEST) + 1
    job.block = (job.n * item // blocks // RUN + 1) * RUN // item
    cdef char *scratch = <char *> PyMem_Calloc(height * job.block + TALL * job.p + 64, item)
    if scratch == NULL:
        raise MemoryError
    job.scratch = scratch + (-<size_t> scratch) % 64  # On a cache line.
    with nogil:
        dispatch(job, min(bits, widest_vectors()))
    PyMem_Free(scratch)
    return 0


def add_grams(
    const real[:, :, ::1] t not None,
    const real[:, ::1] w not None,
    double[:, :, ::1] out not None,
    int bits=512,
):
    """Add t diag(w) t' to each symmetric matrix of `out`."""
    cdef Job job = started(GRAM, t, w.shape[0])
    job.k, job.weights, job.sums = 1, &w[0, 0], &out[0, 0, 0]
    fitting = out.shape[0] == job.batch and out.shape[1] == out.shape[2] == job.p
    finish(&job, fitting and w.shape[1] == job.n, bits)


def fill_forms(
    const real[:, :, ::1] t not None,
    const real[:, :, ::1] matrices not None,
    real[:, ::1] out not None,
    int bits=512,
):
    """x' C x, for each column x of `t` and each C."""
    cdef Job job = started(FORMS, t, matrices.shape[0])
    job.directions, job.sums = &matrices[0, 0, 0], <double *> &out[0, 0]
    fitting = out.shape[0] == job.batch and out.shape[1] == job.n
    finish(&job, fitting and matrices.shape[1] == matrices.shape[2] == job.p, bits)


def add_powers(
    const real[:, :, ::1] t not None,
    const real[:, :, ::1] directions not None,
    const real[:, :, ::1] weights not None,
    const int[::1] exponents not None,
    double[:, :, ::1] sums not None,
    double[:, :, ::1] pulls=None,
    int bits=512,
):
    """With a = directions @ t, add weights[j] . a^exponents[j] to sums[..., j], and with one more
    row of weights, (that a^2) @ t' to `pulls`. Exponents are 2, 3 or 4."""
    cdef Job job = started(POWERS, t, weights.shape[1])
    job.q, job.k, job.pulled = directions.shape[1], weights.shape[0], pulls is not None
    job.directions, job.weights = &directions[0, 0, 0], &weights[0, 0, 0]
    job.directions_step = job.q * job.p * (directions.shape[0] > 1)
    job.powers, job.sums = &exponents[0], &sums[0, 0, 0]
    fitting = (
        directions.shape[0] in (1, job.batch)
        and (directions.shape[2], weights.shape[2]) == (job.p, job.n)
        and (sums.shape[0], sums.shape[1]) == (job.batch, job.q)
        and sums.shape[2] == exponents.shape[0] == job.k - job.pulled
    )
    if job.pulled:
        job.pulls = &pulls[0, 0, 0]
        fitting &= (pulls.shape[0], pulls.shape[1], pulls.shape[2]) == (job.batch, job.q, job.p)
    finish(&job, fitting, bits)
