// How many sets a Checklist client searches in every lookup, so that its time does not show
// whether its reads needed a search.
//
// A read needs a search if the index does not know its first hint. The first server knows which
// records are beyond the index, and the second server has seen the sets whose renewal made a row
// stale. So either would learn something about the reads from the time.
#pragma once

#include "pir/hint_book.h"

namespace upsi {

// An upper estimate of the chance that a read needs a search, after that many reads in its
// partition.
double SearchChance(SetShape shape, HintBook::Indexing indexing, double earlier_reads);

// The chance that a lookup exceeds a budget, on all of its threads together.
inline constexpr double kOverrunChance = 0x1p-40;

// The sets that suffice for all searches of a thread, except with probability `failure`.
uint64_t SearchBudget(SetShape shape, double expected_searches, double failure);

}  // namespace upsi
