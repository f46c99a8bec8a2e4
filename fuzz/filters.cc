// The filters' codecs: a download, an update, and a server's saved filter with its log.

#include "core/random.h"
#include "filter/versioned_filter.h"
#include "line.h"
#include "psi/protocol.h"
#include "target.h"

namespace upsi::fuzz {
namespace {

using Values = std::map<std::string, Value>;

constexpr uint64_t kItems = 40;

void AddParsers(const std::string& name, const Values& settings, std::vector<Parser>& parsers) {
  const auto protocol = std::make_shared<Protocol>(
      Choice{.oprf = "naive-hash", .filter = name, .settings = settings});
  const FilterScheme& scheme = protocol->filter();
  std::vector<Block> values(kItems + 3);
  FillRandom(AsBytes(values));
  const auto fill = [&](Filter& filter) { filter.Insert(std::span(values).first(kItems), 1); };
  VersionedFilter server(scheme, kItems, fill);
  Meter meter;
  const Bytes download = Written([&](Channel& line) { server.ServeDownload({line, meter, 1}); });

  // Whatever is accepted must also stand being used.
  const auto use = [values](const Filter& filter) {
    filter.Contains(values);
    Meter unused;
    Playback nowhere({});
    filter.Send(nowhere.channel(), unused);
  };
  const auto downloaded = [protocol](ByteView bytes) {
    FilterCopy copy(protocol->filter(), 100 * kItems);
    Playback line(bytes);
    Meter unused;
    copy.Download({line.channel(), unused, 1});
    return copy;
  };
  parsers.push_back(
      {name + " download", [=](ByteView bytes) { use(downloaded(bytes).filter()); }, {download}});

  const FilterVersion first = server.state().version;
  Changes changes;
  if (protocol->Offers("update")) changes.inserted = {values.begin() + kItems, values.end()};
  if (server.plan().can_erase) changes.erased = {values[0]};
  server.Apply(changes, fill, 1);
  Bytes update, request;
  auto ends = RecordedPair({&update, &request});
  ends[0].Send(first);
  ends[0].Flush();
  server.ServeUpdate({ends[1], meter, 1});
  ends[1].Flush();
  FilterCopy copy = downloaded(download);
  copy.Update({ends[0], meter, 1});
  const auto updated = [=](ByteView bytes) {
    FilterCopy old = downloaded(download);
    Playback line(bytes);
    Meter unused;
    old.Update({line.channel(), unused, 1});
    use(old.filter());
  };
  parsers.push_back({name + " update", updated, {update}});

  const auto loaded =
      [=, request = Written([](Channel& line) { line.Send(FilterVersion{}); })](ByteView bytes) {
        Channel file = FileOf(bytes);
        const VersionedFilter saved(protocol->filter(), file);
        use(saved.filter());
        Playback line(request);
        Meter unused;
        saved.ServeUpdate({line.channel(), unused, 1});
      };
  parsers.push_back({name + " file", loaded, {Written([&](Channel& file) { server.Save(file); })}});
}

}  // namespace

std::vector<Parser> Parsers() {
  std::vector<Parser> parsers;
  for (const auto& [name, part] : Registry<FilterScheme>()) AddParsers(name, {}, parsers);
  for (const uint64_t bits : {5, 16, 23, 42, 64}) {
    AddParsers("cuckoo", {{"filter.tag_bits", bits}}, parsers);
  }
  AddParsers("cuckoo", {{"filter.compression", "none"}, {"filter.tag_bits", uint64_t{13}}},
             parsers);
  AddParsers("cuckoo", {{"filter.bucket_size", uint64_t{1}}, {"filter.buckets", kItems}}, parsers);
  for (const char* form : {"value", "positions"}) {
    AddParsers("bloom", {{"filter.update_form", form}}, parsers);
    AddParsers("counting-bloom",
               {{"filter.update_form", form}, {"filter.counter_bits", uint64_t{2}}}, parsers);
  }
  return parsers;
}

}  // namespace upsi::fuzz
