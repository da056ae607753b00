/** @file
 * All of Halocline's core. Each add-on has a header of its own, such as <halocline/mpi.h>. */
#ifndef HALOCLINE_HALOCLINE_H
#define HALOCLINE_HALOCLINE_H

#include <halocline/backends.h>
#include <halocline/base.h>
#include <halocline/batch.h>
#include <halocline/collectives.h>
#include <halocline/comm.h>
#include <halocline/copy.h>
#include <halocline/decomposition.h>
#include <halocline/diagnosis.h>
#include <halocline/gallery.h>
#include <halocline/grid.h>
#include <halocline/halo.h>
#include <halocline/index.h>
#include <halocline/messages.h>
#include <halocline/particles.h>
#include <halocline/picture.h>
#include <halocline/plan.h>
#include <halocline/reduce.h>
#include <halocline/sparse.h>
#include <halocline/split.h>
#include <halocline/topology.h>

#endif
