/* Stores that go past the cache, for arrays that are far too large to stay in it. */
#pragma once

#include "memory/copy.h"

/* Makes a plain copy between two boxes use them, if its rows are long enough to gain. */
void hc_copy_stream(hc_copy *copy);
