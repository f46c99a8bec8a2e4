// How a second server gets its tables: it asks the first for any edition but the one that it has.
//
//   second server                          first server
//     Request, with its edition  ------->    waits for another, kWaitSeconds at most
//                                <-------  the current edition's id and size
//                                <------>  MirroredDatabase::Mirror, if that is another
#pragma once

#include <thread>

#include "serve/editions.h"
#include "service/identity.h"
#include "session/connections.h"

namespace upsi::serve {

class Follower {
 public:
  static constexpr double kWaitSeconds = 2;

  using Report = std::function<void(const std::string& message)>;

  // Publishes the first server's edition, and throws as service::Discover does if it cannot. From
  // then on a thread publishes each later one. That thread tries again after a failure, which it
  // reports once. The protocol and the editions must outlive the object.
  Follower(const Protocol& protocol, session::Connector first_server, const std::string& state,
           Editions& editions, Report report);

 private:
  void Fetch();
  void FollowUntil(const std::stop_token& stop);

  const Protocol& protocol_;
  session::Connector first_server_;
  service::Identity identity_;
  Editions& editions_;
  Report report_;
  // Kept until the next answer, for clients to whom the first server has just offered it.
  Editions::Pointer previous_;
  std::jthread thread_;
};

}  // namespace upsi::serve
