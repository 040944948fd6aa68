#include "http/client.h"

#include <array>
#include <utility>

namespace udfmetrics::http {
namespace {

class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Loop& loop, Endpoint endpoint, std::string request,
           std::function<void(const Response&)> done)
      : stream_(loop.NewStream()),
        endpoint_(std::move(endpoint)),
        request_(std::move(request)),
        done_(std::move(done)) {}

  void Connect() {
    FailAfter(endpoint_.connect_timeout, "no connection within connectTimeout");
    stream_->Connect(endpoint_.host, endpoint_.port,
                     Then(endpoint_.tls ? &Exchange::StartTls : &Exchange::Send));
  }

 private:
  void StartTls() { stream_->StartTls(endpoint_.tls, endpoint_.host, Then(&Exchange::Send)); }

  // A server may refuse a request and close before it has read it all, so its answer is looked for
  // even if writing fails.
  void Send() {
    FailAfter(endpoint_.response_timeout, "no answer within writeTimeout");
    stream_->Write(request_, [self = shared_from_this()](std::error_code) { self->Receive(); });
  }

  void Receive() {
    stream_->Read(received_, [this, self = shared_from_this()](size_t size) {
      input_.append(received_.data(), size);
      std::optional<Response> response;
      try {
        response = TakeResponse(input_, size == 0);
      } catch (const std::runtime_error& error) {
        return Fail(std::string("bad answer: ") + error.what());
      }
      if (response) return Finish(*response);
      if (size == 0) return Fail("the connection closed without an answer");
      Receive();
    });
  }

  Stream::Done Then(void (Exchange::*next)()) {
    return [this, self = shared_from_this(), next](std::error_code error) {
      if (error) return Fail(error.message());
      (this->*next)();
    };
  }

  void FailAfter(Clock::duration timeout, const char* reason) {
    stream_->ExpireAfter(timeout, [self = shared_from_this(), reason] { self->Fail(reason); });
  }

  void Fail(std::string reason) { Finish({.status = 0, .text = std::move(reason)}); }

  void Finish(const Response& response) {
    stream_->Close(/*reset=*/response.status == 0);
    if (done_) std::exchange(done_, nullptr)(response);
  }

  std::unique_ptr<Stream> stream_;
  Endpoint endpoint_;
  std::string request_;
  std::function<void(const Response&)> done_;
  std::array<char, 4096> received_{};
  std::string input_;
};

}  // namespace

void Fetch(Loop& loop, const Endpoint& endpoint, std::string request,
           std::function<void(const Response&)> done) {
  std::make_shared<Exchange>(loop, endpoint, std::move(request), std::move(done))->Connect();
}

}  // namespace udfmetrics::http
