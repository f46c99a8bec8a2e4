#pragma once

#include "plugin/upsi_oprf.h"

UPSI_EXTERN void stir(const upsi_block key, uint64_t rounds, upsi_block item);
