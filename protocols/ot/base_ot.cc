#include "ot/base_ot.h"

#include <string_view>

#include "core/parallel.h"
#include "group/ristretto255.h"

namespace upsi {
namespace {

using namespace std::string_view_literals;
using ristretto255::Point;
using ristretto255::Scalar;
using ristretto255::Uniform;
using PointPair = std::array<Point, 2>;
using PointPairs = std::array<PointPair, kBlockBits>;

// H, but for its last step, the map into the group.
Uniform HashOther(uint64_t index, uint64_t side, const Point& other) {
  return ristretto255::HashToUniform(
      Sha256().Add("upsi base OT point"sv).Add(index).Add(side).Add(other).Finish());
}

Digest HashTranscript(const Point& sender_point, const PointPairs& pairs) {
  return Sha256().Add("upsi base OT transcript"sv).Add(sender_point).Add(pairs).Finish();
}

Block DeriveKey(const Digest& transcript, uint64_t index, uint64_t side, const Point& shared) {
  return Sha256()
      .Add("upsi base OT key"sv)
      .Add(transcript)
      .Add(index)
      .Add(side)
      .Add(shared)
      .FinishBlock();
}

// Swaps the two if `bit` is 1, with no branch on it.
void SwapIf(uint64_t bit, PointPair& pair) {
  for (size_t i = 0; i < sizeof(Point); ++i) {
    const auto difference = static_cast<uint8_t>((pair[0][i] ^ pair[1][i]) & -bit);
    pair[0][i] ^= difference;
    pair[1][i] ^= difference;
  }
}

}  // namespace

BaseOtSent SendBaseOts(const Session& session) {
  const ScopedTimer timer(session.meter, "base_ot");
  const Secret<Scalar> a(ristretto255::RandomScalar());
  const Point sender_point = ristretto255::MultiplyBase(*a);
  session.channel.Send(sender_point);

  PointPairs r;
  Secret<std::array<Point, 2 * kBlockBits>> shared;
  for (size_t first = 0; first < kBlockBits; first += kBaseOtsPerMessage) {
    session.channel.Receive(std::span(r).subspan(first, kBaseOtsPerMessage));
    ParallelFor(session.threads, kBaseOtsPerMessage, [&](size_t begin, size_t end) {
      std::vector<Uniform> hashes;
      for (size_t i = first + begin; i < first + end; ++i) {
        for (size_t j = 0; j < 2; ++j) {
          (*shared)[2 * i + j] = r[i][j];
          hashes.push_back(HashOther(i, j, r[i][1 - j]));
        }
      }
      ristretto255::AddMappedAndMultiplyEach(
          *a, hashes, std::span(*shared).subspan(2 * (first + begin), hashes.size()));
    });
  }

  BaseOtSent sent;
  sent.transcript = HashTranscript(sender_point, r);
  for (size_t i = 0; i < kBlockBits; ++i) {
    for (size_t j = 0; j < 2; ++j)
      (*sent.keys)[i][j] = DeriveKey(sent.transcript, i, j, (*shared)[2 * i + j]);
  }
  return sent;
}

BaseOtReceived ReceiveBaseOts(const Session& session, Block choices) {
  const ScopedTimer timer(session.meter, "base_ot");
  Secret<std::array<Scalar, kBlockBits>> b;
  PointPairs r;
  for (size_t first = 0; first < kBlockBits; first += kBaseOtsPerMessage) {
    ParallelFor(session.threads, kBaseOtsPerMessage, [&](size_t begin, size_t end) {
      Secret others(std::vector<Point>(end - begin)), chosen(std::vector<Point>(end - begin));
      Secret hashes(std::vector<Uniform>(end - begin));
      ristretto255::RandomPoints(*others);
      for (size_t i = first + begin, n = 0; i < first + end; ++i, ++n) {
        (*b)[i] = ristretto255::RandomScalar();
        (*chosen)[n] = ristretto255::MultiplyBase((*b)[i]);
        (*hashes)[n] = HashOther(i, choices.Bit(i), (*others)[n]);
      }
      ristretto255::SubtractMappedEach(*hashes, *chosen);
      for (size_t i = first + begin, n = 0; i < first + end; ++i, ++n) {
        r[i] = {(*chosen)[n], (*others)[n]};
        SwapIf(choices.Bit(i), r[i]);
      }
    });
    session.channel.Send(std::span(r).subspan(first, kBaseOtsPerMessage));
    session.channel.Flush();
  }
  Point sender_point;
  session.channel.Receive(sender_point);

  BaseOtReceived received;
  received.transcript = HashTranscript(sender_point, r);
  ParallelFor(session.threads, kBlockBits, [&](size_t begin, size_t end) {
    Secret shared(std::vector<Point>(end - begin, sender_point));
    ristretto255::MultiplyEach(std::span(*b).subspan(begin, end - begin), *shared);
    for (size_t i = begin; i < end; ++i) {
      (*received.keys)[i] = DeriveKey(received.transcript, i, choices.Bit(i), (*shared)[i - begin]);
    }
  });
  return received;
}

}  // namespace upsi
