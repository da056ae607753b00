/* The XDMF file that shows a checkpoint to ParaView. */
#pragma once

#include "names.h"

/* Describes a 2-D or 3-D catalogue, whose datasets have those paths in the file of that name in the
 * same folder. */
hc_status hc_xdmf_write(int fd, const hc_catalogue *c, const char *file_name,
                        const hc_names *paths);
