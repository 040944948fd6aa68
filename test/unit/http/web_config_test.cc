#include "http/web_config.h"

#include <sys/mman.h>
#include <unistd.h>

#include "ingest/descriptor.h"
#include "unit/catch.h"

namespace udfmetrics::http {
namespace {

const std::string kBcrypt = "$2y$04$" + std::string(53, 'a');
const std::string kUsers = "basic_auth_users:\n  prom: " + kBcrypt + '\n';

WebConfig WebConfigOf(std::string_view text) {
  const ingest::Descriptor file(memfd_create("web.yml", MFD_CLOEXEC));
  REQUIRE(write(file.get(), text.data(), text.size()) == std::ssize(text));
  return LoadWebConfig("/proc/self/fd/" + std::to_string(file.get()));
}

TEST_CASE("a web configuration keeps its users with any line ends") {
  const std::string end = GENERATE("\n", "\r\n", "\r");
  const std::string start = GENERATE("", "\xef\xbb\xbf");
  const WebConfig config = WebConfigOf(start + "# logins" + end + "basic_auth_users:" + end +
                                       "  prom: " + kBcrypt + end);
  CHECK(config.users == std::map<std::string, std::string>{{"prom", kBcrypt}});
}

TEST_CASE("a slip in a web configuration's syntax is refused, and never opens the port") {
  using Catch::Contains;
  CHECK_THROWS_WITH(WebConfigOf(R"({"basic_auth_users": {"prom": ")" + kBcrypt + "\"}},\n"),
                    Contains("line 1: not valid YAML: stray punctuation"));
  CHECK_THROWS_WITH(
      WebConfigOf("http_server_config:\n  headers:\n    X-Frame-Options: \"deny\n" + kUsers),
      Contains("not valid YAML") && !Contains(kBcrypt));
  CHECK_THROWS_WITH(WebConfigOf("---\n---\n" + kUsers), Contains("second YAML document"));
}

}  // namespace
}  // namespace udfmetrics::http
