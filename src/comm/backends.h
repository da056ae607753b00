/* What an add-on needs in order to be chosen by name. */
#pragma once

#include "base/status.h"

#include <halocline/comm.h>

/* Makes a communicator of all the job's ranks, starting the back end if need be. */
typedef hc_status hc_backend_open(const hc_info *info, hc_comm **out);
/* Fails if this machine lacks what the back end needs. */
typedef hc_status hc_backend_check(void);

/* The back end "auto", for one that builds on it. */
HC_EXPORT hc_backend_open hc_comm_open_launched;

/* Loads an add-on, and sets *pointer, which may be a function pointer, to the address of a symbol
 * in it or in a library that it links. */
HC_EXPORT hc_status hc_addon_symbol(const char *name, const char *symbol, void *pointer);

/* The number of processes that a launcher says it has started, or 0. */
HC_EXPORT long hc_launched_ranks(void);
