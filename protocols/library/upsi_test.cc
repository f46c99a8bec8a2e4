// What upsi.h promises without a server. tests/cli/test_library.py runs it against real ones.

#include "library/upsi.h"

#include <gmock/gmock.h>

#include <cstring>
#include <functional>
#include <string>

#include "testing/temporary_folder.h"

namespace upsi::library {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;

// A connection on which the callbacks return what a test chooses.
class CLibrary : public ::testing::Test {
 protected:
  static CLibrary& Of(void* context) { return *static_cast<CLibrary*>(context); }

  static int Open(void* context, void** connection) {
    ++Of(context).opened_;
    *connection = context;
    return Of(context).open_result_;
  }
  static ptrdiff_t Read(void* connection, uint8_t* bytes, size_t size) {
    std::memset(bytes, 0xff, size);
    return Of(connection).read_(static_cast<ptrdiff_t>(size));
  }
  static ptrdiff_t Write(void* connection, const uint8_t* /*bytes*/, size_t size) {
    return Of(connection).write_(static_cast<ptrdiff_t>(size));
  }
  static void Close(void* connection) { ++Of(connection).closed_; }

  // Every discovery of these tests fails.
  upsi_status Discover(const upsi_options* options, const upsi_item* items, size_t count) {
    upsi_discovery unused = {};
    upsi_discovery* discovery = &unused;
    const upsi_status status = upsi_discover(options, items, count, &discovery, &error_);
    EXPECT_EQ(discovery, nullptr);
    return status;
  }
  upsi_status Discover() { return Discover(&options_, &item_, 1); }

  void ExpectInvalid(upsi_status status, const std::string& message) {
    EXPECT_EQ(status, UPSI_INVALID_ARGUMENT) << message;
    EXPECT_THAT(error_.message, HasSubstr(message));
    EXPECT_EQ(opened_, 0);
  }

  int open_result_ = 0, opened_ = 0, closed_ = 0;
  std::function<ptrdiff_t(ptrdiff_t)> read_ = std::identity(), write_ = std::identity();
  upsi_transport transport_ = {sizeof(upsi_transport), this, Open, Read, Write, Close};
  upsi_options options_ = {sizeof(upsi_options), &transport_, nullptr, nullptr, nullptr, 0, 0};
  upsi_item item_ = {"a", 1};
  upsi_error error_ = {};
};

TEST_F(CLibrary, ANullArgumentIsNamed) {
  upsi_terms* terms = nullptr;
  char name[UPSI_NAME_SIZE] = "old";
  const upsi_item no_bytes = {nullptr, 1};
  ExpectInvalid(Discover(nullptr, &item_, 1), "options is NULL");
  ExpectInvalid(Discover(&options_, nullptr, 1), "items is NULL");
  ExpectInvalid(Discover(&options_, &no_bytes, 1), "items[0] is NULL");
  ExpectInvalid(upsi_discover(&options_, &item_, 1, nullptr, &error_), "discovery is NULL");
  ExpectInvalid(upsi_ask_terms(nullptr, &terms, &error_), "server is NULL");
  ExpectInvalid(upsi_ask_terms(&transport_, nullptr, &error_), "terms is NULL");
  ExpectInvalid(upsi_client_name("folder", nullptr, &error_), "name is NULL");
  ExpectInvalid(upsi_client_name(nullptr, name, &error_), "state_folder is NULL");
  EXPECT_STREQ(name, "");
  transport_.close = nullptr;
  ExpectInvalid(Discover(), "options->server lacks one of the callbacks");
  options_.server = nullptr;
  ExpectInvalid(Discover(), "options->server is NULL");

  EXPECT_EQ(upsi_discover(nullptr, nullptr, 0, nullptr, nullptr), UPSI_INVALID_ARGUMENT);
  upsi_discovery_free(nullptr);
  upsi_terms_free(nullptr);
}

TEST_F(CLibrary, AValueOutOfRangeIsNamed) {
  const upsi_item endless = {"a", SIZE_MAX};
  ExpectInvalid(Discover(&options_, &endless, 1), "impossible size");
  ExpectInvalid(Discover(&options_, &item_, SIZE_MAX), "count is larger");
  options_.threads = UPSI_MOST_THREADS + 1;
  ExpectInvalid(Discover(), "options->threads is over 256");
  options_.state_folder = "";
  ExpectInvalid(Discover(), "options->state_folder is the empty string");
  for (const size_t size : {size_t{0}, sizeof(upsi_options) - 1, SIZE_MAX}) {
    options_.struct_size = size;
    ExpectInvalid(Discover(), "options->struct_size is " + std::to_string(size));
  }
}

TEST_F(CLibrary, AFieldOfALaterVersionIsTakenOnlyIfItIsZero) {
  struct {
    upsi_options options;
    uint64_t added;
  } later = {options_, 1};
  later.options.struct_size = sizeof(later);
  ExpectInvalid(Discover(&later.options, &item_, 1), "a field that this version");
  later.added = 0;
  open_result_ = -1;
  EXPECT_EQ(Discover(&later.options, &item_, 1), UPSI_TRANSPORT_FAILED);
}

TEST_F(CLibrary, AConnectionThatDidNotOpenIsNotClosed) {
  open_result_ = 1;
  EXPECT_EQ(Discover(), UPSI_TRANSPORT_FAILED);
  EXPECT_THAT(error_.message, HasSubstr("cannot connect to the"));
  EXPECT_EQ(opened_, 1);
  EXPECT_EQ(closed_, 0);
}

TEST_F(CLibrary, ACallbackThatMovesNoBytesOrTooManyHasFailed) {
  for (const ptrdiff_t result : {ptrdiff_t{-1}, ptrdiff_t{0}, PTRDIFF_MAX}) {
    read_ = [&](ptrdiff_t /*size*/) { return result; };
    write_ = std::identity();
    EXPECT_EQ(Discover(), UPSI_TRANSPORT_FAILED);
    EXPECT_THAT(error_.message, HasSubstr(result == 0 ? "closed the connection" : "cannot read"));
    write_ = read_;
    EXPECT_EQ(Discover(), UPSI_TRANSPORT_FAILED);
  }
  EXPECT_EQ(opened_, 6);
  EXPECT_EQ(closed_, 6);
}

TEST_F(CLibrary, GarbageFromTheServerIsAFailureOfTheProtocol) {
  EXPECT_EQ(Discover(), UPSI_PROTOCOL_FAILED);
  upsi_terms unused = {};
  upsi_terms* terms = &unused;
  EXPECT_EQ(upsi_ask_terms(&transport_, &terms, &error_), UPSI_PROTOCOL_FAILED);
  EXPECT_EQ(terms, nullptr);
  EXPECT_EQ(closed_, 2);
}

TEST_F(CLibrary, NoExceptionReachesTheApp) {
  read_ = [](ptrdiff_t /*size*/) -> ptrdiff_t { throw std::bad_alloc(); };
  EXPECT_EQ(Discover(), UPSI_SYSTEM_FAILED);
  EXPECT_STREQ(error_.message, "out of memory");
  EXPECT_EQ(closed_, 1);
}

TEST_F(CLibrary, AMessageIsOneLineAndIsCutToFit) {
  const std::string folder = "/absent/a\nb\x1b/" + std::string(1000, 'c');
  char name[UPSI_NAME_SIZE];
  EXPECT_EQ(upsi_client_name(folder.c_str(), name, &error_), UPSI_UNUSABLE);
  EXPECT_THAT(error_.message, HasSubstr("/absent/a b /c"));
  EXPECT_EQ(std::strlen(error_.message), UPSI_MESSAGE_SIZE - 1);
}

TEST_F(CLibrary, AFolderKeepsItsName) {
  const test::TemporaryFolder parent;
  const auto name_of = [&](const std::string& folder) {
    char name[UPSI_NAME_SIZE];
    error_ = {"old"};
    EXPECT_EQ(upsi_client_name((parent / folder).c_str(), name, &error_), UPSI_OK);
    EXPECT_STREQ(error_.message, "");
    return std::string(name);
  };
  const std::string first = name_of("a");
  EXPECT_THAT(first, MatchesRegex("[0-9a-f]{32}"));
  EXPECT_EQ(name_of("a"), first);
  EXPECT_NE(name_of("b"), first);
}

TEST_F(CLibrary, AnUnknownStatusHasANameToo) {
  EXPECT_STREQ(upsi_status_name(UPSI_BARRED), "UPSI_BARRED");
  EXPECT_STREQ(upsi_status_name(-1), "unknown");
}

}  // namespace
}  // namespace upsi::library
