# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""Cholesky's factor of many small matrices, one to a vector lane.

LAPACK takes them one at a time, and spends most of that time outside the arithmetic.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, sqrt


cdef extern from "dispatch.h" nogil:
    int widest_vectors()
    void dispatch(void *job, int bits)


cdef enum:
    LANES = 16


cdef struct Lanes:
    double at[LANES]


cdef struct Job:
    Py_ssize_t batch, p
    const double *matrices
    const double *vectors  # To be solved for; NULL for a matrix as the result
    bint inverted
    double *out
    unsigned char *positive
    Lanes *root  # This and the next two: scratch
    Lanes *reciprocals
    Lanes *vector


cdef inline Lanes less_products(
    Lanes total, const Lanes *a, Py_ssize_t a_step, const Lanes *b, Py_ssize_t b_step, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k, lane
    for k in range(n):
        for lane in range(LANES):
            total.at[lane] -= a[k * a_step].at[lane] * b[k * b_step].at[lane]
    return total


cdef inline void put(Lanes *to, Lanes value, const Lanes *by) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        value.at[lane] *= by.at[lane]
    to[0] = value


cdef inline void factorise(Job *job) noexcept nogil:
    """In place, in the lower triangle. A pivot that is not positive spoils all that follow it."""
    cdef Py_ssize_t p = job.p, i, j, lane
    cdef Lanes *root = job.root
    cdef Lanes rest
    for j in range(p):
        rest = less_products(root[j * p + j], root + j * p, 1, root + j * p, 1, j)
        for lane in range(LANES):
            job.reciprocals[j].at[lane] = 1 / sqrt(rest.at[lane])
        put(root + j * p + j, rest, job.reciprocals + j)
        for i in range(j + 1, p):
            rest = less_products(root[i * p + j], root + i * p, 1, root + j * p, 1, j)
            put(root + i * p + j, rest, job.reciprocals + j)


cdef inline void substitute(Job *job) noexcept nogil:
    """Solve for the vector, in place."""
    cdef Py_ssize_t p = job.p, i
    cdef Lanes *x = job.vector
    for i in range(p):
        put(x + i, less_products(x[i], job.root + i * p, 1, x, 1, i), job.reciprocals + i)
    for i in reversed(range(p)):
        put(
            x + i,
            less_products(x[i], job.root + (i + 1) * p + i, p, x + i + 1, 1, p - 1 - i),
            job.reciprocals + i,
        )


cdef inline void invert(Job *job) noexcept nogil:
    """Replace the factor L by the whole inverse Z, from the last column back, as L'Z = L^-1."""
    cdef Py_ssize_t p = job.p, i, j, lane
    cdef Lanes *z = job.root
    cdef Lanes *column = job.vector
    cdef Lanes zero, rest
    for lane in range(LANES):
        zero.at[lane] = 0
    for j in reversed(range(p)):
        for i in range(j + 1, p):
            column[i] = z[i * p + j]
        for i in range(j + 1, p):
            rest = less_products(zero, column + j + 1, 1, z + i * p + j + 1, 1, p - 1 - j)
            put(z + i * p + j, rest, job.reciprocals + j)
            z[j * p + i] = z[i * p + j]
        rest = less_products(job.reciprocals[j], column + j + 1, 1, z + j * p + j + 1, 1, p - 1 - j)
        put(z + j * p + j, rest, job.reciprocals + j)


cdef inline void run_job "run_job"(void *pointer, int bits) noexcept nogil:
    cdef Job *job = <Job *> pointer
    cdef Py_ssize_t p = job.p, first = 0, member, lane, i, j
    while first < job.batch:
        for lane in range(LANES):
            member = min(first + lane, job.batch - 1)
            for i in range(p):
                for j in range(i + 1):
                    job.root[i * p + j].at[lane] = job.matrices[(member * p + i) * p + j]
                if job.vectors != NULL:
                    job.vector[i].at[lane] = job.vectors[member * p + i]
        factorise(job)
        if job.vectors != NULL:
            substitute(job)
        elif job.inverted:
            invert(job)
        for lane in range(min(<Py_ssize_t> LANES, job.batch - first)):
            member = first + lane
            job.positive[member] = True
            for i in range(p):
                job.positive[member] &= 0 < job.reciprocals[i].at[lane] < INFINITY
                if job.vectors != NULL:
                    job.out[member * p + i] = job.vector[i].at[lane]
                else:
                    for j in range(p if job.inverted else i + 1):
                        job.out[(member * p + i) * p + j] = job.root[i * p + j].at[lane]
        first += LANES


def factor(
    const double[:, :, ::1] matrices not None,
    const double[:, ::1] vectors,
    bint inverted,
    double[::1] out not None,
    unsigned char[::1] positive not None,
    int bits=512,
):
    """Fill `out` with the solutions for `vectors` or, with none, the inverses or the lower
    triangles of the factors. `positive` says for which matrices that could be done."""
    cdef Job job
    job.batch, job.p, job.inverted = matrices.shape[0], matrices.shape[1], inverted
    job.matrices, job.out, job.positive = &matrices[0, 0, 0], &out[0], &positive[0]
    job.vectors = NULL
    if vectors is not None:
        job.vectors = &vectors[0, 0]
    if not (
        matrices.shape[2] == job.p
        and positive.shape[0] == job.batch
        and out.shape[0] == job.batch * job.p * (job.p if vectors is None else 1)
        and (vectors is None or (vectors.shape[0], vectors.shape[1]) == (job.batch, job.p))
    ):
        raise ValueError("the arrays' shapes do not match")
    cdef char *scratch = <char *> PyMem_Malloc(job.p * (job.p + 2) * sizeof(Lanes) + 64)
    if scratch == NULL:
        raise MemoryError
    job.root = <Lanes *> (scratch + (-<size_t> scratch) % 64)  # On a cache line.
    job.reciprocals = job.root + job.p * job.p
    job.vector = job.reciprocals + job.p
    with nogil:
        dispatch(&job, min(bits, widest_vectors()))
    PyMem_Free(scratch)
