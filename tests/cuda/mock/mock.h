/* A mock of the calls of the CUDA runtime and of NCCL that the add-on and its tests make. It
 * follows their documentation, so it tests the add-on's C code and says nothing about a real GPU.
 *
 * Loaded before the real libraries, it takes their place. There are 8 GPUs. Queued work runs only
 * when someone waits for some, and NCCL's ranks must be threads of one process. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MOCK_GPUS = 8, MOCK_MOST_BYTES = 1 << 30 };

/* What tests set, and what they look at. */
typedef struct {
  atomic_int objects; /* allocations, streams, events and communicators that are alive */
  atomic_int background_calls, aborts;
  atomic_bool network_down, start_hangs;
} mock_state;
extern mock_state mock;

/* Makes the n-th next call of this thread that makes something fail, or none for 0. Returns whether
 * the failure that was set before had yet to come. */
bool mock_fail(int n);

/* ---- Between the two halves ---- */

bool mock_fails_now(void);
void mock_lock(void);
void mock_unlock(void);

/* Work on a stream. Both functions run under the lock. */
typedef struct {
  void (*admit)(
      void *data);         /* when it is queued to run, once for each launch of a graph; or NULL */
  bool (*run)(void *data); /* returns whether it is done */
} mock_work;

/* Copies the data. */
cudaError_t mock_queue(cudaStream_t stream, mock_work work, const void *data, size_t bytes);
/* Runs what can run, and lets other threads in. */
void mock_advance(void);
