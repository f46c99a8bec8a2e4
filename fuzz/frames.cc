// The frames of a channel, and the job that a party reads from the harness.

#include <nlohmann/json.hpp>

#include "line.h"
#include "party/job.h"
#include "target.h"

namespace upsi::fuzz {
namespace {

// Each message's first byte says how the next is asked for, and with how much room.
void ReceiveAll(Channel& channel, size_t total) {
  for (uint8_t order = 255; channel.bytes() < total;) {
    Bytes space(order / 2);
    std::span<uint8_t> message = space;
    const uint64_t before = channel.bytes();
    if (order % 2 == 0) {
      channel.Receive(space);
    } else {
      message = channel.ReceiveUpTo(space);
    }
    Require(channel.bytes() - before == Channel::kHeaderBytes + message.size(), "a wrong count");
    order = message.empty() ? 255 : message[0];
  }
}

void ReadJob(ByteView text) {
  const Json json = Json::parse(text.begin(), text.end(), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return;
  try {
    const Job job = Job::Parse(json);
    const Protocol protocol(job.choice);
    job.CheckAgainst(protocol);
    protocol.driver().ExpectedCost(
        protocol, {job.server_size, job.client_size, job.client_size, protocol.options().updates});
  } catch (const UsageError& error) {
    throw ProtocolError(error.what());
  }
}

std::vector<Bytes> Jobs() {
  std::vector<Bytes> jobs;
  for (
      const std::string own : {
          R"("protocol":"gc-lowmc","ot":"softspoken","settings":{"oprf.rounds":9,"psi.updates":5})",
          R"("protocol":"rsa","filter":"bloom","settings":{"filter.fpr":0.001},"padded":true)",
          R"("protocol":"ecc-nr","settings":{"psi.regions":"us:25%,de:12%"},"threads":2)",
          R"("protocol":"dh","set_file":"a","state":"b","client_name":"c","port":7)",
          R"("protocol":"nr","set_file":"a","settings":{"psi.regions":"de:+49,fr:+33"})",
          R"("protocol":"nr","filter":"counting-bloom","settings":{"psi.client_regions":"all"})",
          R"("protocol":"naive-hash","lookup":"checklist","settings":{"lookup.partitions":3})",
          R"("protocol":"oprf-p256","lookup":"batch-dpf","settings":{"filter.load":0.9})",
          R"("protocol":"gc-aes","lookup":"singlepass","settings":{"filter.buckets":999})",
          R"("protocol":"gc-aes","filter":"ribbon","schedule":"streamed")",
          R"("protocol":"pir-psi","settings":{"oprf.c":0.5,"oprf.b":4},"timeout_seconds":1)",
      }) {
    const std::string job = "{" + own + R"(,"server_size":1000,"client_size":10})";
    jobs.emplace_back(job.begin(), job.end());
  }
  return jobs;
}

}  // namespace

std::vector<Parser> Parsers() {
  const Bytes frames = Written([](Channel& channel) {
    channel.Send(Bytes(100, 6));
    channel.Send(Bytes(3, 9));
    channel.Send(Bytes());
  });
  const auto from_socket = [](ByteView bytes) {
    Playback socket(bytes);
    ReceiveAll(socket.channel(), bytes.size());
  };
  const auto from_file = [](ByteView bytes) {
    Channel file = FileOf(bytes);
    ReceiveAll(file, bytes.size());
  };
  std::vector<Parser> parsers = LinkParsers();
  parsers.push_back({"socket", from_socket, {frames}});
  parsers.push_back({"file", from_file, {frames}});
  parsers.push_back({"job", ReadJob, Jobs()});
  return parsers;
}

}  // namespace upsi::fuzz
