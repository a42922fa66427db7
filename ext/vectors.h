/* Vectors of each width, on which arithmetic works lane by lane. Other compilers get one lane. */

#ifdef __GNUC__
#define VECTOR(bits) __attribute__((vector_size(bits / 8), may_alias))
#define LANE(vectors, i) (((__typeof__((vectors)[0][0]) *) (vectors))[i])
#else
#define VECTOR(bits)
#define LANE(vectors, i) ((vectors)[i])
#endif

#define SET_LANE(vectors, i, value) (LANE(vectors, i) = (value))
#define LANE_BYTES(vectors) sizeof LANE(vectors, 0)

typedef float floats512 VECTOR(512), floats256 VECTOR(256), floats128 VECTOR(128);
typedef double doubles512 VECTOR(512), doubles256 VECTOR(256), doubles128 VECTOR(128);
