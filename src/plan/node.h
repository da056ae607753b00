/* Finding a context's nodes, and joining the ranks of its own. */
#pragma once

#include "plan/context.h"

/* Collective; fails on all ranks or none. origin numbers the ranks for ranks_per_node. */
hc_status hc_nodes_open(hc_context *context, const char *call, const int *origin);
/* Also after a failure. */
void hc_nodes_close(hc_context *context);
