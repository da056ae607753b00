/* An allreduce as a part of some other operation. */
#pragma once

#include "comm/comm.h"
#include "grid/device_reduce.h"
#include "plan/builder.h"

/* Local. A queued plan that combines, in place, the signature's count of elements over all ranks.
 * The start hook binds them to slot 0, unless they are
 * tallied `on_device`. The hooks' owner is released on failure. */
hc_status hc_build_merge(hc_comm *comm, const char *call, const hc_info *info,
                         const hc_combiner *combiner, const hc_signature *signature,
                         hc_plan_hooks hooks, const hc_tally_spec *on_device, hc_plan **out);
