// What every fuzz target shares. A target is a list of parsers, of which an input's first two bytes
// pick one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/bytes.h"

namespace upsi::fuzz {

struct Parser {
  std::string name;
  // It may refuse the bytes with ProtocolError. Any other exception is a finding.
  std::function<void(ByteView)> parse;
  // It must accept these. They seed the corpus, and prove that the parser is reached.
  std::vector<Bytes> good;
};

// Each target defines it.
std::vector<Parser> Parsers();

// Those of traces.cc, which are too small for a target of their own.
std::vector<Parser> LinkParsers();

// A finding, unless `holds`.
void Require(bool holds, const char* what);

// From now on this thread's "system" randomness follows from the seed, so that a recorded message
// fits again. Only the fuzzers are linked that way.
void Reseed(uint64_t seed);

}  // namespace upsi::fuzz
