/* Compiles a module's `run_job` once for each x86 vector width, to be chosen at run time. Other
 * processors and compilers get one build, with their architecture's baseline vectors. */

static CYTHON_INLINE void run_job(void *job, int bits);

#if defined(__x86_64__) && defined(__GNUC__)

/* Clang's flatten reaches only one call deep, which would leave the loops at the baseline. */
#ifdef __clang__
#undef CYTHON_INLINE
#define CYTHON_INLINE __inline__ __attribute__((always_inline, unused))
#endif

__attribute__((flatten, target("avx512f,fma"))) static void at_512(void *job) { run_job(job, 512); }
__attribute__((flatten, target("avx2,fma"))) static void at_256(void *job) { run_job(job, 256); }
__attribute__((flatten)) static void at_128(void *job) { run_job(job, 128); }

static int widest_vectors(void) {
    if (!__builtin_cpu_supports("fma")) return 128;
#ifndef __clang__ /* At this width Clang loads the lanes by gathers, and runs at half the speed. */
    if (__builtin_cpu_supports("avx512f")) return 512;
#endif
    return __builtin_cpu_supports("avx2") ? 256 : 128;
}

static void dispatch(void *job, int bits) {
    if (bits >= 512) at_512(job);
    else if (bits >= 256) at_256(job);
    else at_128(job);
}

#else

static int widest_vectors(void) { return 128; }
static void dispatch(void *job, int bits) { run_job(job, 128); }

#endif
