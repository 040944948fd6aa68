#include "http/message.h"

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>
#include <stdexcept>

namespace udfmetrics::http {
namespace {

namespace beast = boost::beast;

constexpr size_t kMaxMessage = size_t{64} << 10;

template <bool kIsRequest>
std::optional<beast::http::message<kIsRequest, beast::http::string_body>> TakeMessage(
    std::string& input, bool ended) {
  if (input.empty()) return std::nullopt;
  beast::http::parser<kIsRequest, beast::http::string_body> parser;
  parser.header_limit(kMaxMessage);
  parser.body_limit(kMaxMessage);
  parser.eager(true);
  beast::error_code error;
  const size_t used = parser.put(boost::asio::const_buffer(input.data(), input.size()), error);
  if (!error && !parser.is_done() && ended) parser.put_eof(error);
  if (error && error != beast::http::error::need_more) throw std::runtime_error(error.message());
  if (!parser.is_done()) {
    if (input.size() > kMaxMessage) throw std::runtime_error("message too large");
    return std::nullopt;
  }
  input.erase(0, used);
  return parser.release();
}

std::string WithHeaders(std::string head, const Headers& headers) {
  for (const auto& [name, value] : headers) head.append("\r\n" + name).append(": ").append(value);
  return head + "\r\n\r\n";
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* at = text.data() + i;
    uint8_t byte = 0;
    if (*at == '%' && i + 2 < text.size() &&
        std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += *at == '+' ? ' ' : *at;
    }
  }
  return decoded;
}

}  // namespace

std::vector<std::string> Request::Parameters(std::string_view name) const {
  std::vector<std::string> values;
  std::string_view rest = std::string_view(target).substr(path().size());
  while (!rest.empty()) {
    const std::string_view pair = rest.substr(1, rest.find('&', 1) - 1);
    rest.remove_prefix(1 + pair.size());
    const std::string_view key = pair.substr(0, pair.find('='));
    if (PercentDecode(key) != name) continue;
    values.push_back(PercentDecode(pair.substr(std::min(key.size() + 1, pair.size()))));
  }
  return values;
}

std::string Request::Header(std::string_view name) const {
  std::string joined;
  for (const auto& [key, value] : headers) {
    if (beast::iequals(key, name)) joined.append(joined.empty() ? "" : ",").append(value);
  }
  return joined;
}

std::optional<Request> TakeRequest(std::string& input) {
  const auto message = TakeMessage<true>(input, false);
  if (!message) return std::nullopt;
  Request request{.method = message->method_string(),
                  .target = message->target(),
                  .http11 = message->version() == 11,
                  .keep_alive = message->version() == 11 && message->keep_alive()};
  for (const auto& field : *message) {
    request.headers.emplace_back(field.name_string(), field.value());
  }
  return request;
}

std::optional<Response> TakeResponse(std::string& input, bool ended) {
  auto message = TakeMessage<false>(input, ended);
  if (!message) return std::nullopt;
  return Response{.status = message->result_int(), .text = std::move(message->body())};
}

std::string FormatHead(const Request& request) {
  return WithHeaders(request.method + ' ' + request.target + " HTTP/1.1", request.headers);
}

std::string FormatHead(const Response& response) {
  const std::string reason = obsolete_reason(beast::http::int_to_status(response.status));
  return WithHeaders("HTTP/1.1 " + std::to_string(response.status) + ' ' + reason,
                     response.headers);
}

std::string PercentEncode(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0) {
      encoded += c;
    } else {
      encoded += {'%', kHex[byte >> 4], kHex[byte & 15]};
    }
  }
  return encoded;
}

}  // namespace udfmetrics::http
