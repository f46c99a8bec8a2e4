#include "plugin/upsi_oprf.h"
#include "psi/protocol.h"
#include "testing/support.h"

namespace upsi {
namespace {

// One copy of a plug-in. Its PRF XORs a constant into each item, and needs load_constants.
template <int kCopy, uint8_t kConstant>
struct Copy {
  static inline int loads = 0;

  static void Register() {
    static upsi_oprf table = {};
    table.abi = UPSI_ABI;
    table.name = "copied";
    table.load_constants = [](auto...) {
      ++loads;
      return 0;
    };
    table.prf_new = [](auto...) -> void* { return loads > 0 ? &loads : nullptr; };
    table.prf_evaluate = [](const void* /*prf*/, upsi_block* items, size_t count) {
      for (size_t i = 0; i < count; ++i) items[i][0] ^= kConstant;
      return 0;
    };
    table.prf_free = table.server_free = table.client_free = [](void* /*object*/) {};
    // The test runs no protocol.
    table.server_new = table.prf_new;
    table.client_new = [](auto...) -> void* { return nullptr; };
    table.new_key = [](auto...) { return -1; };
    table.server_base = table.client_base = [](auto...) { return -1; };
    table.server_online = [](auto...) { return -1; };
    table.client_online = [](auto...) { return -1; };
    upsi_register(&table);
  }
};

// The first Protocol starts the active path's copy, so tables that come later count as that copy's.
TEST(ForeignOprf, IsComparedWithItsPortableCopy) {
  using Portable = Copy<0, 1>;
  using Right = Copy<1, 1>;
  using Wrong = Copy<2, 2>;
  const std::vector<Block> items = {{8, 0}};
  const auto expected_values = [&] {
    Protocol protocol({.oprf = "copied"});
    const int loads = Portable::loads + Right::loads + Wrong::loads;
    protocol.LoadConstants();
    EXPECT_EQ(Portable::loads + Right::loads + Wrong::loads, loads + 1);
    return protocol.driver().ExpectedValues(protocol, {}, {}, items, 1);
  };
  Portable::Register();
  EXPECT_EQ(expected_values(), (std::vector<Block>{{9, 0}}));
  EXPECT_EQ(std::exchange(Portable::loads, 0), 1);

  Right::Register();
  EXPECT_EQ(expected_values(), (std::vector<Block>{{9, 0}}));
  EXPECT_EQ(Portable::loads, 1);

  Wrong::Register();
  EXPECT_ERROR(expected_values(), std::runtime_error, "agree with the portable one");
  Registry<Oprf>().erase("copied");
}

}  // namespace
}  // namespace upsi
