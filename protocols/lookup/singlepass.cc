// The two-server PIR of Lazzaretti and Papamanthou ("Single Pass Client-Preprocessing Private
// Information Retrieval", USENIX Security 2024), Figure 3 and the Edit of Figure 6. The table is Q
// rows of m buckets, and row i has a random permutation p_i. Hint j is the XOR of the buckets
// (i, p_i(j)), so each bucket is in one.
//
//   setup   the first server sends a seed for the permutations, and the hints
//   read    of bucket (i*, x), which is in hint h, with r_i uniform:
//             the first server gets    p_i(r_i) for every row
//             the second server gets   p_i(h), but a uniform place in row i*
//           Both send those Q buckets. In every row but i*, p_i(h) and p_i(r_i) then change
//           places, so that to the second server the permutations are uniform again.
//
// The price is the client's memory: it holds every permutation and its inverse.
//
// The authors' code (SinglePass712/Submission) differs from Figure 3: it sends both servers the
// same position in the wanted row, and also swaps in that row.

#include <cmath>
#include <mutex>

#include "core/aes.h"
#include "core/parallel.h"
#include "core/random.h"
#include "filter/pieces.h"
#include "lookup/two_servers.h"

namespace upsi {
namespace {

using Place = uint32_t;

struct Grid {
  // For `rows` of 0: so that the hints are as large as the lookup of 1,024 contacts.
  Grid(uint64_t asked_rows, uint64_t buckets, size_t bucket_bytes) : bytes(bucket_bytes) {
    if (buckets > UINT32_MAX) throw UsageError("PIR takes a table of less than 2^32 buckets");
    constexpr uint64_t kReads = 2048;
    const uint64_t squared = buckets * bytes / (2 * kReads * (sizeof(Place) + bytes));
    const auto own = static_cast<uint64_t>(std::sqrt(static_cast<double>(squared)));
    columns = DivideRoundingUp(buckets, asked_rows > 0 ? asked_rows : std::max<uint64_t>(2, own));
    rows = DivideRoundingUp(buckets, columns);
  }

  uint64_t rows;
  uint64_t columns;
  size_t bytes;
};

// Fisher–Yates, on exactly uniform draws (Lemire, 2019).
void Permute(const AesKey& seed, uint64_t row, std::span<Place> places) {
  std::array<Block, 256> blocks;
  std::array<uint32_t, sizeof(blocks) / sizeof(uint32_t)> words = {};
  uint64_t counter = row << 32;
  size_t left = 0;
  for (uint32_t filled = 0; filled < places.size();) {
    if (left == 0) {
      AesCounter(seed, std::exchange(counter, counter + blocks.size()), blocks);
      std::memcpy(words.data(), blocks.data(), sizeof(words));
      left = words.size();
    }
    const uint32_t bound = filled + 1;
    const uint64_t product = uint64_t{words[--left]} * bound;
    const auto low = static_cast<uint32_t>(product);
    if (low < bound && low < -bound % bound) continue;
    places[filled] = places[product >> 32];
    places[product >> 32] = filled++;
  }
}

class SinglePassReader final : public TableReader {
 public:
  SinglePassReader(const Session& session, Grid grid)
      : grid_(grid),
        hints_(grid.columns * grid.bytes),
        places_(grid.rows * grid.columns),
        hint_of_(places_.size()) {
    Block seed;
    session.channel.Receive(seed);
    ReceiveInPieces(session.channel, hints_);
    session.meter.facts.emplace("set_size", grid.rows);
    const ScopedTimer timer(session.meter, "preprocess");
    ParallelFor(session.threads, grid.rows, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        const uint64_t first = row * grid.columns;
        Permute(ExpandAesKey(seed), row, places_.Slice(first, grid.columns));
        for (Place hint = 0; hint < grid.columns; ++hint) {
          hint_of_[first + places_[first + hint]] = hint;
        }
      }
    });
  }

  // Each read is built on the permutations as the one before left them.
  void Ask(const Session& /*session*/, std::span<const uint32_t> buckets,
           const PerServer<std::span<uint8_t>>& queries) override {
    SystemGenerator random;
    asked_.clear();
    partners_.clear();
    for (const uint32_t bucket : buckets) {
      const auto [own_row, hint] = asked_.emplace_back(bucket / grid_.columns, hint_of_[bucket]);
      for (uint64_t row = 0, first = 0; row < grid_.rows; ++row, first += grid_.columns) {
        const size_t at = partners_.size() * sizeof(Place);
        const Place partner = partners_.emplace_back(random.Below(grid_.columns));
        const Place fresh = places_[first + partner];
        const Place shown = row == own_row ? random.Below(grid_.columns) : places_[first + hint];
        std::memcpy(&queries[0][at], &fresh, sizeof(Place));
        std::memcpy(&queries[1][at], &shown, sizeof(Place));
        if (row == own_row) continue;
        std::swap(places_[first + hint], places_[first + partner]);
        std::swap(hint_of_[first + shown], hint_of_[first + fresh]);
      }
    }
  }

  // The hints follow the exchanges in the same order.
  Bytes Read(const PerServer<ByteView>& answers) override {
    const size_t bytes = grid_.bytes;
    Bytes buckets(asked_.size() * bytes);
    for (size_t read = 0; read < asked_.size(); ++read) {
      const auto [own_row, hint] = asked_[read];
      uint8_t* const bucket = &buckets[read * bytes];
      XorRecord(bucket, &hints_[hint * bytes], bytes);
      for (uint64_t row = 0, n = read * grid_.rows; row < grid_.rows; ++row, ++n) {
        if (row == own_row) continue;
        XorRecord(bucket, &answers[1][n * bytes], bytes);
        for (const ByteView answer : answers) {
          XorRecord(&hints_[hint * bytes], &answer[n * bytes], bytes);
          XorRecord(&hints_[partners_[n] * bytes], &answer[n * bytes], bytes);
        }
      }
    }
    return buckets;
  }

  void Edit(const std::vector<BucketEdits>& batches, size_t /*threads*/) override {
    for (const BucketEdits& batch : batches) {
      for (size_t i = 0; i < batch.buckets.size(); ++i) {
        XorRecord(&hints_[hint_of_[batch.buckets[i]] * grid_.bytes],
                  &batch.differences[i * grid_.bytes], grid_.bytes);
      }
    }
  }

  // The seed describes the permutations only until the first read. Their inverses follow from them.
  uint64_t StorageBytes() const override { return hints_.size() + AsBytes(places_).size(); }

 private:
  Grid grid_;
  Buffer<uint8_t> hints_;
  Buffer<Place> places_;                           // p_i(j), row by row.
  Buffer<Place> hint_of_;                          // The inverses: for each bucket, its hint.
  std::vector<std::pair<uint64_t, Place>> asked_;  // i* and h, for each read.
  std::vector<Place> partners_;                    // The r_i of each read.
};

class SinglePass final : public StatelessLookup {
 public:
  explicit SinglePass(const Settings& settings)
      : StatelessLookup(settings), rows_(settings.Integer("set_size")) {}

  Sizes MessageSizes(uint64_t buckets, size_t bucket_bytes, uint64_t reads) const override {
    const uint64_t places = reads * Grid(rows_, buckets, bucket_bytes).rows;
    return {places * sizeof(Place), places * bucket_bytes};
  }

  bool has_hints() const override { return true; }

  void SendHints(const Session& session, const Records& table) const override {
    const Grid grid(rows_, table.size(), table.record_bytes);
    const Block seed = RandomBlock();
    Buffer<uint8_t> hints(grid.columns * grid.bytes);
    {
      const ScopedTimer timer(session.meter, "hints");
      std::mutex adding;
      ParallelFor(session.threads, grid.rows, [&](size_t begin, size_t end) {
        const Buffer<uint8_t> share = HintsOfRows(table, grid, seed, begin, end);
        const std::scoped_lock lock(adding);
        XorRecord(hints.data(), share.data(), hints.size());
      });
    }
    session.channel.Send(seed);
    SendInPieces(session.channel, hints);
  }

  std::unique_ptr<TableReader> NewTableReader(const Session& session,
                                              BucketShape shape) const override {
    return std::make_unique<SinglePassReader>(session,
                                              Grid(rows_, shape.buckets, shape.bucket_bytes));
  }

  LookupCost HintCost(BucketShape shape, uint64_t /*reads*/) const override {
    const Grid grid(rows_, shape.buckets, shape.bucket_bytes);
    const uint64_t hints = grid.columns * grid.bytes;
    return {.setup = {.to_client = hints},
            .online = {},
            .server_memory = 3 * hints,
            .client_memory = hints + 2 * grid.rows * grid.columns * sizeof(Place)};
  }

  void AnswerAll(const Records& table, uint64_t /*reads*/, ByteView queries,
                 std::span<uint8_t> answers, size_t threads) const override {
    const Grid grid(rows_, table.size(), table.record_bytes);
    ParallelFor(threads, queries.size() / sizeof(Place), [&](size_t begin, size_t end) {
      for (size_t n = begin; n < end; ++n) {
        Place place = 0;
        std::memcpy(&place, &queries[n * sizeof(Place)], sizeof(Place));
        if (place >= grid.columns)
          throw ProtocolError("bad query: a place beyond the end of a row");
        const uint64_t bucket = n % grid.rows * grid.columns + place;
        if (bucket < table.size())
          std::memcpy(&answers[n * grid.bytes], table.at(bucket), grid.bytes);
      }
    });
  }

 private:
  static Buffer<uint8_t> HintsOfRows(const Records& table, Grid grid, Block seed, size_t begin,
                                     size_t end) {
    Buffer<uint8_t> hints(grid.columns * grid.bytes);
    Buffer<Place> places(grid.columns);
    const uint64_t buckets = table.size();
    for (size_t row = begin; row < end; ++row) {
      Permute(ExpandAesKey(seed), row, places);
      WithRecordBytes(grid.bytes, [&](auto fixed) {
        for (size_t hint = 0; hint < grid.columns; ++hint) {
          const uint64_t bucket = row * grid.columns + places[hint];
          if (bucket >= buckets) continue;
          XorRecord<fixed>(&hints[hint * grid.bytes], table.at(bucket), grid.bytes);
        }
      });
    }
    return hints;
  }

  uint64_t rows_;
};

const Registration<Lookup, SinglePass> kRegistration({
    .name = "singlepass",
    .summary = "two-server PIR with hints from one pass; the client holds 8 bytes for each bucket",
    .client_security = Security::kMalicious,
    .caveat = OfflineOnlineCaveat(),
    .needs = {"filter", "buckets"},
    .offers = {"two-servers", "hints"},
    .parameters = {{"set_size", "buckets in a hint; 0 balances the hints against 1,024 contacts",
                    uint64_t{0}, 0, uint64_t{1} << 20},
                   Mirroring::TableParameter()},
    .hardness = RestsOnTwoServers(),
});

}  // namespace
}  // namespace upsi
