/* What the files of leaf loops share: the choice of instruction set, and packs of numbers. */
#ifndef NETEWAS_DISPATCH_H
#define NETEWAS_DISPATCH_H

#ifdef NETEWAS_CLONES
#define DISPATCHED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define DISPATCHED
#endif

#ifdef __GNUC__
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(GCC unroll times)
#else
#define UNROLL(times)
#endif

#define SUM_OF_8(v) (((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7])))

/* A pack is 32 bytes of numbers where the compiler has vector types, and one number elsewhere. */
#ifdef __GNUC__
typedef float pack_f32 __attribute__((vector_size(32), aligned(4), may_alias));
typedef double pack_f64 __attribute__((vector_size(32), aligned(8), may_alias));
#define INLINED inline __attribute__((always_inline))
#define TOTAL_f32(v) SUM_OF_8(v)
#define TOTAL_f64(v) ((v[0] + v[2]) + (v[1] + v[3]))
#else
typedef float pack_f32;
typedef double pack_f64;
#define INLINED inline
#define TOTAL_f32(v) (v)
#define TOTAL_f64(v) (v)
#endif

#endif
