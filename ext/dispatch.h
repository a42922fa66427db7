/* Compiles the kernels of _kernels.pyx once for each x86 vector width, to be chosen at run time.
 * Other processors and compilers get one build, with their architecture's baseline vectors. */

static CYTHON_INLINE void select_rows(void *job);

#if defined(__x86_64__) && defined(__GNUC__)

/* Clang's flatten reaches only one call deep, which would leave the loops at the baseline. */
#ifdef __clang__
#undef CYTHON_INLINE
#define CYTHON_INLINE __inline__ __attribute__((always_inline, unused))
#endif

__attribute__((flatten, target("avx512f"))) static void with_avx512(void *job) { select_rows(job); }
__attribute__((flatten, target("avx2"))) static void with_avx2(void *job) { select_rows(job); }

static int widest_vectors(void) {
#ifndef __clang__ /* At this width Clang loads the lanes by gathers, and runs at half the speed. */
    if (__builtin_cpu_supports("avx512f")) return 512;
#endif
    return __builtin_cpu_supports("avx2") ? 256 : 128;
}

static void dispatch(void *job, int bits) {
    if (bits >= 512) with_avx512(job);
    else if (bits >= 256) with_avx2(job);
    else select_rows(job);
}

#else

static int widest_vectors(void) { return 128; }
static void dispatch(void *job, int bits) { select_rows(job); }

#endif
