// Tells upsi of the OPRF that src/lib.rs exports.

#include "plugin/upsi_oprf.h"

UPSI_REGISTER_OPRF(export_abi_1)
