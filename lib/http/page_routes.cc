#include "http/page_routes.h"

#include <charconv>

#include "view/page.h"

namespace udfmetrics::http {
namespace {

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";
constexpr size_t kDefaultPageSeries = 100;

Response PageFile(const std::string& type, std::string_view content) {
  return {.headers = {{"Content-Type", type + "; charset=utf-8"},
                      {"Content-Security-Policy", kPagePolicy},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Cache-Control", "no-store"}},
          .text = std::string(content)};
}

}  // namespace

void ServePage(const Request& /*request*/, const Backend& /*backend*/, const Respond& respond) {
  respond(PageFile("text/html", view::kPageHtml));
}

void ServePageStyle(const Request& /*request*/, const Backend& /*backend*/,
                    const Respond& respond) {
  respond(PageFile("text/css", view::kPageStyle));
}

void ServePageScript(const Request& /*request*/, const Backend& /*backend*/,
                     const Respond& respond) {
  respond(PageFile("text/javascript", view::kPageScript));
}

void ServePageData(const Request& request, const Backend& backend, const Respond& respond) {
  view::Query query{.under = request.Parameters("under"), .limit = kDefaultPageSeries};
  for (const std::string& words : request.Parameters("search")) query.search = words;
  for (const std::string& name : request.Parameters("sort")) query.sort = view::SortNamed(name);
  for (const std::string& limit : request.Parameters("limit")) {
    std::from_chars(limit.data(), limit.data() + limit.size(), query.limit);
  }
  backend.status([query, &backend, respond](view::Status status) {
    view::AnswerPage(
        query, std::move(status), backend.snapshot,
        [respond](const std::string& json) { respond(PageFile("application/json", json)); });
  });
}

}  // namespace udfmetrics::http
