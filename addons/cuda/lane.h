/* The device lane on NCCL. */
#pragma once

#include "plan/context.h"
#include "transport/device_lane.h"

/* Collective, on the current GPU. Fails on all ranks or none; a rank that has already failed passes
 * that status. */
hc_status hc_nccl_lane_open(hc_context *host, const char *call, hc_status status, int gpu,
                            double timeout, hc_device_lane **out);
