# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""The loops of the cutoff rules.

Rows are taken LANES at a time, one to a vector lane. Each lane does what a scalar loop would do, in
the same order, so the compiler can vectorise without reordering a sum, and a row's result depends
on neither its neighbours nor the processor.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, NAN, fabs, isfinite


cdef extern from "dispatch.h" nogil:
    int widest_vectors()
    void dispatch(void *job, int bits)


cdef enum:
    LANES = 8

# Criteria this close, in units of sigma, are tied. Otherwise the rounding in a rescaled input
# would break an exact tie either way.
cdef double TIE = 1e-11


cdef struct Job:
    Py_ssize_t rows, length
    const double *y
    const double *weights  # NULL: all ones
    const double *sigmas
    Py_ssize_t sigma_step  # 0: one sigma for all rows
    Py_ssize_t *cutoffs
    double *estimates
    Py_ssize_t failures

    Py_ssize_t points, links  # No points: Akaike's rule, which needs nothing below
    const Py_ssize_t *grid
    const double *penalties
    const double *thresholds
    double *criteria  # NULL: not wanted
    double *path  # This and the next two: scratch, points by LANES
    double *steps
    double *chains


cdef struct Block:
    const double *y[LANES]
    double precision[LANES]  # 1 / sigma
    double total[LANES]
    double cutoff[LANES]  # Doubles, to share the vector masks of the criteria
    double estimate[LANES]


cdef inline double larger(double a, double b) noexcept nogil:
    """The larger; b if a is NaN."""
    return a if a > b else b


cdef inline void sum_segments(Job *job, Block *block) noexcept nogil:
    """Fill `path` with the estimates on the grid, and `steps` with their increments over sigma."""
    cdef double segment[LANES]
    cdef Py_ssize_t point, k, lane, start = 0
    for lane in range(LANES):
        block.total[lane] = 0
    for point in range(job.points):
        for lane in range(LANES):
            segment[lane] = 0
        if job.weights == NULL:
            for k in range(start, job.grid[point]):
                for lane in range(LANES):
                    segment[lane] += block.y[lane][k]
        else:
            for k in range(start, job.grid[point]):
                for lane in range(LANES):
                    segment[lane] += job.weights[k] * block.y[lane][k]
        for lane in range(LANES):
            block.total[lane] += segment[lane]
            job.path[point * LANES + lane] = block.total[lane]
            job.steps[point * LANES + lane] = segment[lane] * block.precision[lane]
            job.chains[point * LANES + lane] = 0
        start = job.grid[point]


cdef inline void prepend_link(Job *job, Py_ssize_t start) noexcept nogil:
    """Set the chain at `start` to the best link from there plus the chain at that link's end."""
    cdef double rise[LANES]
    cdef double best[LANES]
    cdef double threshold, link
    cdef Py_ssize_t end, lane
    for lane in range(LANES):
        rise[lane] = 0
        best[lane] = job.chains[start * LANES + lane]
    for end in range(start + 1, job.points):
        threshold = job.thresholds[start * job.points + end]
        for lane in range(LANES):
            # A difference of two partial sums would lose small steps that follow a huge one.
            rise[lane] += job.steps[end * LANES + lane]
            link = larger(fabs(rise[lane]) - threshold, 0)
            best[lane] = larger(link + job.chains[end * LANES + lane], best[lane])
    for lane in range(LANES):
        job.chains[start * LANES + lane] = best[lane]


cdef inline void longest_chains(Job *job) noexcept nogil:
    """Going forward, a point sees last round's chains; going backward, it sees finished ones."""
    cdef Py_ssize_t start, _
    if job.links >= job.points - 1:
        for start in range(job.points - 1, -1, -1):
            prepend_link(job, start)
    else:
        for _ in range(job.links):
            for start in range(job.points):
                prepend_link(job, start)


cdef inline void first_minimum(Job *job, Block *block) noexcept nogil:
    """Choose the first grid point with the least penalty plus chain."""
    cdef double least, criterion
    cdef Py_ssize_t point, lane, choice
    for lane in range(LANES):
        least, choice = INFINITY, 0
        for point in range(job.points):
            criterion = job.penalties[point] + job.chains[point * LANES + lane]
            if criterion < least - TIE:
                least, choice = criterion, point
        block.cutoff[lane] = job.grid[choice]
        block.estimate[lane] = job.path[choice * LANES + lane]


cdef inline void akaike(Job *job, Block *block) noexcept nogil:
    """Follow the criterion's excess over its minimum so far, which no huge term can swamp."""
    cdef double term[LANES]
    cdef double excess[LANES]
    cdef double z, weight, count = 0
    cdef bint lower
    cdef Py_ssize_t k, lane
    for lane in range(LANES):
        block.total[lane] = 0
        excess[lane] = -INFINITY
    for k in range(job.length):
        weight = 1 if job.weights == NULL else job.weights[k]
        count += 1
        for lane in range(LANES):
            term[lane] = block.y[lane][k]
        for lane in range(LANES):
            z = term[lane] * block.precision[lane]
            excess[lane] += 2 - z * z
            block.total[lane] += weight * term[lane]
            lower = excess[lane] < -TIE
            block.cutoff[lane] = count if lower else block.cutoff[lane]
            block.estimate[lane] = block.total[lane] if lower else block.estimate[lane]
            excess[lane] = 0 if lower else excess[lane]


cdef inline void select_rows "run_job"(void *pointer, int bits) noexcept nogil:
    cdef Job *job = <Job *> pointer
    cdef Block block
    cdef Py_ssize_t rows[LANES]
    cdef Py_ssize_t turn, lane, row, point
    # Each lane reads its own run of consecutive rows: long streams suit the prefetcher.
    cdef Py_ssize_t turns = (job.rows + LANES - 1) // LANES
    for turn in range(turns):
        for lane in range(LANES):
            row = rows[lane] = min(lane * turns + turn, job.rows - 1)
            block.y[lane] = job.y + row * job.length
            block.precision[lane] = 1 / job.sigmas[row * job.sigma_step]
            block.cutoff[lane] = 1
            block.estimate[lane] = NAN
        if job.points:
            sum_segments(job, &block)
            longest_chains(job)
            first_minimum(job, &block)
        else:
            akaike(job, &block)
        for lane in range(LANES):
            row = rows[lane]
            job.cutoffs[row] = <Py_ssize_t> block.cutoff[lane]
            job.estimates[row] = block.estimate[lane]
            # A NaN or an infinity anywhere in a row reaches its total: no second pass is needed.
            job.failures += not isfinite(block.total[lane])
            if job.criteria != NULL:
                for point in range(job.points):
                    job.criteria[row * job.points + point] = (
                        job.penalties[point] + job.chains[point * LANES + lane]
                    )


cdef class Kernel:
    """One rule, ready for rows of one length. Without a grid it is Akaike's.

    With one, it minimises `penalties[i]` plus the longest chain of `links` links from grid point
    i, where a link from i to j is worth `[|L(j) - L(i)| / sigma - thresholds[i, j]]+`.
    """

    cdef Job job
    cdef tuple arguments

    def __cinit__(
        self,
        Py_ssize_t length,
        const double[::1] weights=None,
        const Py_ssize_t[::1] grid=None,
        const double[::1] penalties=None,
        const double[:, ::1] thresholds=None,
        Py_ssize_t links=0,
    ):
        cdef Py_ssize_t point, points
        self.arguments = weights, grid, penalties, thresholds  # Keeps the buffers alive.
        if length < 1 or (weights is not None and weights.shape[0] != length):
            raise ValueError("length must be positive, and equal to the number of weights")
        self.job.length = length
        if weights is not None:
            self.job.weights = &weights[0]
        if grid is None:
            return
        points = grid.shape[0]
        if penalties is None or thresholds is None or not (
            0 < points == penalties.shape[0] == thresholds.shape[0] == thresholds.shape[1]
        ):
            raise ValueError("grid, penalties and thresholds must have one size")
        for point in range(points):
            if not 0 < grid[point] <= length:
                raise ValueError("the grid must lie between 1 and length")
        self.job.points, self.job.links = points, links
        self.job.grid = &grid[0]
        self.job.penalties = &penalties[0]
        self.job.thresholds = &thresholds[0, 0]

    def run(
        self,
        const double[:, ::1] y not None,
        const double[::1] sigmas not None,
        Py_ssize_t[::1] cutoffs not None,
        double[::1] estimates not None,
        double[:, ::1] criteria=None,
        int bits=512,
    ):
        """Fill the outputs, with vectors of at most `bits`; say whether every row was finite."""
        cdef Job job = self.job
        cdef Py_ssize_t size = job.points * LANES
        job.rows = y.shape[0]
        if not (
            y.shape[1] == job.length
            and 0 < job.rows == cutoffs.shape[0] == estimates.shape[0]
            and sigmas.shape[0] in (1, job.rows)
            and (criteria is None or criteria.shape[0] == job.rows)
            and (criteria is None or criteria.shape[1] == job.points)
        ):
            raise ValueError("the arrays' shapes do not match")
        job.y, job.sigmas, job.sigma_step = &y[0, 0], &sigmas[0], sigmas.shape[0] > 1
        job.cutoffs, job.estimates = &cutoffs[0], &estimates[0]
        if criteria is not None:
            job.criteria = &criteria[0, 0]

        cdef char *scratch = <char *> PyMem_Malloc(3 * size * sizeof(double) + 64)
        if scratch == NULL:
            raise MemoryError
        job.path = <double *> (scratch + (-<size_t> scratch) % 64)  # On a cache line.
        job.steps, job.chains = job.path + size, job.path + 2 * size
        with nogil:
            dispatch(&job, min(bits, widest_vectors()))
        PyMem_Free(scratch)
        return job.failures == 0
