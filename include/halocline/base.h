/** @file
 * Statuses, element types, operators and hints. Nothing here communicates. */
#ifndef HALOCLINE_BASE_H
#define HALOCLINE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** @cond */
#ifdef __cplusplus
#define HC_BEGIN_API _Pragma("GCC visibility push(default)") extern "C" {
#define HC_END_API                                                                                 \
  }                                                                                                \
  _Pragma("GCC visibility pop")
#else
#define HC_BEGIN_API _Pragma("GCC visibility push(default)")
#define HC_END_API _Pragma("GCC visibility pop")
#endif
#define HC_NODISCARD __attribute__((warn_unused_result))
/** @endcond */

HC_BEGIN_API

/** The most axes that a grid can have. Array entries past a grid's ndim are ignored. */
#define HC_MAX_DIM 7

/** What every call that can fail returns. hc_last_error() then says why. */
typedef enum {
  HC_OK = 0,
  HC_ERR_ARGUMENT,    /**< A bad argument; nothing was changed. */
  HC_ERR_MISMATCH,    /**< The ranks disagree about a collective call. */
  HC_ERR_TIMEOUT,     /**< A wait outlasted the `timeout` hint. */
  HC_ERR_MEMORY,      /**< Out of memory. */
  HC_ERR_BACKEND,     /**< The back end failed, or another rank gave up. */
  HC_ERR_TRUNCATED,   /**< A message was longer than its buffer. */
  HC_ERR_IO,          /**< A file cannot be read or written, or is damaged. */
  HC_ERR_UNSUPPORTED, /**< Valid input that Halocline, or this build of it, cannot handle. */
} hc_status;

/** This thread's last failure, as a sentence. Valid until its next failure. */
const char *hc_last_error(void);
/** The enumerator's name, such as "HC_ERR_TIMEOUT". */
const char *hc_status_name(hc_status status);
/** The library's version, as "major.minor.patch". */
const char *hc_version(void);

/** If the call fails, prints where and why and ends the process, which stops all ranks. */
#define HC_CHECK(call) hc_check((call), __FILE__, __LINE__)
/** What HC_CHECK() calls on failure. */
__attribute__((noreturn)) void hc_stop(const char *file, int line);
/** What HC_CHECK() expands to. */
static inline void hc_check(hc_status status, const char *file, int line) {
  if (status != HC_OK) hc_stop(file, line);
}

/** The type of one element. */
typedef enum {
  HC_F64 = 0,
  HC_F32,
  HC_I32,
  HC_I64,
  HC_U8,
  HC_I8,
  HC_I16,
  HC_U16,
  HC_U32,
  HC_U64,
  HC_C64,                     /**< Complex: two floats. */
  HC_C128,                    /**< Complex: two doubles. */
  HC_F64_LOC,                 /**< hc_f64_loc */
  HC_F32_LOC,                 /**< hc_f32_loc */
  HC_I32_LOC,                 /**< hc_i32_loc */
  HC_I64_LOC,                 /**< hc_i64_loc */
  HC_OPAQUE_BASE = 256,       /**< See HC_OPAQUE(). */
  HC_OPAQUE_LAST = 0x7fffffff /**< Gives the enum its range in C++. */
} hc_type;

/** Elements of that many bytes (1 to 2^31 - 257), moved as they are. Only HC_USER combines them. */
#define HC_OPAQUE(bytes) ((hc_type)(HC_OPAQUE_BASE + (bytes)))

/** A value and where it was found, for HC_MINLOC and HC_MAXLOC. */
typedef struct {
  double value;
  int64_t index;
} hc_f64_loc;
/** As hc_f64_loc. */
typedef struct {
  float value;
  int32_t index;
} hc_f32_loc;
/** As hc_f64_loc. */
typedef struct {
  int32_t value;
  int32_t index;
} hc_i32_loc;
/** As hc_f64_loc. */
typedef struct {
  int64_t value;
  int64_t index;
} hc_i64_loc;

/** Bytes per element, or 0 if there is no such type. */
int64_t hc_type_size(hc_type type);
/** A short name, such as "f64" or "opaque". */
const char *hc_type_name(hc_type type);

#ifndef __cplusplus
/** The hc_type of what a pointer points to. Anything but a number does not compile. */
// clang-format off
#define HC_TYPE_OF(pointer)                                                                        \
  _Generic(*(pointer),                                                                             \
      double: HC_F64, float: HC_F32, double _Complex: HC_C128, float _Complex: HC_C64,             \
      char: (char)-1 < 0 ? HC_I8 : HC_U8, signed char: HC_I8, unsigned char: HC_U8, bool: HC_U8,   \
      short: HC_I16, unsigned short: HC_U16, int: HC_I32, unsigned: HC_U32,                        \
      long: sizeof(long) == 8 ? HC_I64 : HC_I32, long long: HC_I64,                                \
      unsigned long: sizeof(long) == 8 ? HC_U64 : HC_U32, unsigned long long: HC_U64,              \
      hc_f64_loc: HC_F64_LOC, hc_f32_loc: HC_F32_LOC, hc_i32_loc: HC_I32_LOC,                      \
      hc_i64_loc: HC_I64_LOC)
// clang-format on
#endif

/** How two elements combine. Integers wrap round. A NaN wins every minimum and maximum, and -0 is
 * less than +0, so neither depends on the order. */
typedef enum {
  HC_SUM,
  HC_MIN,
  HC_MAX,
  HC_PROD,
  HC_LAND,      /**< Logical and; like the next five, for integers. */
  HC_LOR,       /**< Logical or. */
  HC_LXOR,      /**< Logical exclusive or. */
  HC_BAND,      /**< Bitwise and. */
  HC_BOR,       /**< Bitwise or. */
  HC_BXOR,      /**< Bitwise exclusive or. */
  HC_MINLOC,    /**< For the _LOC types; the least index wins a tie. */
  HC_MAXLOC,    /**< For the _LOC types; the least index wins a tie. */
  HC_SUM_EXACT, /**< In collectives: the exact sum over the ranks, rounded once. */
  HC_USER,      /**< The function in hc_opts::user_op. */
} hc_op;

/** The enumerator's name, such as "HC_SUM". */
const char *hc_op_name(hc_op op);

/** An associative operator: sets inout[i] = in[i] (op) inout[i] for count elements in host memory.
 * It need not commute: in collectives, `in` comes from the lower ranks. */
typedef struct {
  void (*combine)(const void *in, void *inout, int64_t count, void *context);
  void *context;
} hc_user_op;

/** Hints, which choose how data moves and never which. They come from the environment variable
 * HALOCLINE_INFO, then the communicator, then the call; the later wins. Whoever takes hints copies
 * them. */
typedef struct hc_info hc_info;

/** Reads hints from "key=value,key=value"; NULL or "" gives none. An unknown key or a bad value is
 * an error that names the nearest known one. Keys that start with `mpi_` pass to MPI. */
HC_NODISCARD hc_status hc_info_new(const char *text, hc_info **out);
/** Sets or replaces one hint. */
HC_NODISCARD hc_status hc_info_set(hc_info *info, const char *key, const char *value);
/** Takes NULL. */
void hc_info_release(hc_info *info);

/** What a hint is for. */
typedef struct {
  const char *key;
  const char *values;  /**< "true|false", other choices split by "|", "N" or "SECONDS". */
  const char *preset;  /**< The default. */
  const char *meaning; /**< One sentence. */
} hc_hint_doc;
/** Describes hint i, counting from 0; NULL after the last. */
const hc_hint_doc *hc_hint_describe(int i);

HC_END_API
#endif
