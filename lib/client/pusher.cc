#include "client/pusher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "wire/rendezvous.h"
#include "wire/usage.h"

namespace udfmetrics::client {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kPushInterval{1000};
constexpr milliseconds kRetryInterval{250};
constexpr milliseconds kRetryAfterError{2000};  // the daemon will most likely say the same again
constexpr milliseconds kExitDeadline{500};
constexpr size_t kKeptBuffer = size_t{256} << 10;
constexpr uint64_t kNotableBytes = uint64_t{1} << 20;
constexpr size_t kMaxHandlers = 8;
constexpr size_t kReplyPiece = size_t{512} << 10;
constexpr size_t kMaxReplies = size_t{32} << 20;

int64_t MillisIn(Clock::duration time) { return std::chrono::ceil<milliseconds>(time).count(); }

}  // namespace

Pusher::Pusher(std::string socket, wire::Hello hello, Sources sources)
    : path_(std::move(socket)), sources_(sources), hello_(std::move(hello)) {
  wake_.Reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  // Without a thread, the daemon still reads the cell file.
  if (!StartThread("udfm-pusher", [this] { Run(); })) finished_ = true;
}

void Pusher::Finish() {
  finishing_ = true;
  Wake();
  std::unique_lock lock(mutex_);
  finished_changed_.wait_for(lock, kExitDeadline, [this] { return finished_; });
}

void Pusher::Abandon() {
  socket_.Reset();
  wake_.Reset();
}

void Pusher::Wake() { eventfd_write(wake_.get(), 1); }

void Pusher::Run() {
  while (true) {
    const bool finishing = finishing_;
    if (!socket_ && (finishing || Clock::now() >= due_)) Connect();
    if (!socket_ && finishing) break;
    if (socket_ && out_.empty()) {
      if (finishing || collect_ || Clock::now() >= due_) Push();
      const std::lock_guard lock(mutex_);
      out_ += std::exchange(replies_, {});
      if (socket_ && finishing) {
        wire::Append(out_, wire::Bye{});
        said_bye_ = true;
      }
    }
    if (socket_) Send();
    if (said_bye_ && out_.empty()) break;
    Wait();
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  finished_changed_.notify_all();
}

void Pusher::Wait() {
  const bool sending = !out_.empty();
  int64_t timeout = sending ? -1 : std::max<int64_t>(0, MillisIn(due_ - Clock::now()));
  if (socket_ && !sending) {
    const std::lock_guard lock(mutex_);
    if (finishing_ || collect_ || !replies_.empty()) timeout = 0;  // it came while sending
  }
  std::array<pollfd, 2> watched = {{
      {.fd = wake_.get(), .events = POLLIN},
      {.fd = socket_.get(), .events = static_cast<short>(sending ? POLLIN | POLLOUT : POLLIN)},
  }};
  if (poll(watched.data(), watched.size(), static_cast<int>(timeout)) < 0) {
    std::this_thread::sleep_for(kRetryInterval);  // as when `ulimit -n` is below two
    return;
  }
  if ((watched[0].revents & POLLNVAL) != 0) {
    std::this_thread::sleep_for(kRetryInterval);  // the worker closed a descriptor of ours
  } else if (eventfd_t count = 0; watched[0].revents != 0) {
    eventfd_read(wake_.get(), &count);
  }
  if ((watched[1].revents & ~POLLOUT) != 0) Receive();
}

void Pusher::Connect() {
  due_ = Clock::now() + kRetryInterval;
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path_.size() >= sizeof address.sun_path || !wire::IsTrusted(path_)) return;
  path_.copy(address.sun_path, path_.size());
  {
    const std::lock_guard lock(*sources_.fork_lock);
    socket_.Reset(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
      return socket_.Reset();
    }
  }
  due_ = Clock::now();
}

void Pusher::Disconnect(Clock::duration pause) {
  {
    const std::lock_guard lock(*sources_.fork_lock);
    socket_.Reset();
  }
  scanner_ = {};
  in_.clear();
  std::string().swap(out_);
  sent_ = 0;
  due_ = Clock::now() + pause;
  last_scan_.reset();
  round_ = 0;
  collect_ = false;
  said_bye_ = false;
  const std::lock_guard lock(mutex_);
  ++connection_;
  replies_.clear();
}

void Pusher::Push() {
  const bool answering = std::exchange(collect_, false);
  if (answering) sources_.callbacks->RunRound();
  sources_.diagnostics->Probe();

  CellFile& file = *sources_.file;
  const std::span<char> frames = file.Frames();
  const bool backed = file.backed();  // read second, so that it holds for all of `frames`
  const auto now = Clock::now();
  const bool first = !last_scan_;
  if (first) {
    const bool has_file = backed && file.IsLinked();
    hello_.flags = has_file ? wire::Hello::kHasCellFile : 0;
    wire::Append(out_, hello_);
    if (!has_file) {
      wire::Append(out_, wire::Refused{Refusal::kNoCellFile, 1, "",
                                       backed ? "the cell file was deleted" : file.problem()});
    }
  } else if (hello_.flags != 0 && !backed) {
    return Disconnect({});  // the disk has filled up, so this connection's Hello no longer holds
  } else {
    const int64_t millis = std::min<int64_t>(MillisIn(now - *last_scan_), UINT32_MAX);
    wire::Append(out_, wire::Period{static_cast<uint32_t>(millis)});
  }
  last_scan_ = now;
  due_ = now + kPushInterval;

  const size_t opening = out_.size();
  sources_.diagnostics->Drain(first, out_);
  ReportUsage(first || answering);
  try {
    scanner_.Scan(frames, out_);
  } catch (const wire::Malformed&) {
    return Disconnect(kRetryAfterError);  // another process wrote into our file
  }
  if (first || answering || out_.size() > opening) {
    wire::Append(out_, wire::Sync{round_});
  } else {
    out_.clear();
  }
}

// An idle worker stays silent, and yet the daemon knows its size should it be killed.
void Pusher::ReportUsage(bool always) {
  const wire::Usage usage = wire::OwnUsage();
  const auto [low, high] = std::minmax(usage.resident_bytes, reported_bytes_);
  if (!always && high - low < kNotableBytes) return;
  reported_bytes_ = usage.resident_bytes;
  wire::Append(out_, usage);
}

void Pusher::Send() {
  while (sent_ < out_.size()) {
    const ssize_t count = send(socket_.get(), &out_[sent_], out_.size() - sent_, MSG_NOSIGNAL);
    if (count < 0) {
      if (errno != EAGAIN) Disconnect(kRetryInterval);
      return;
    }
    sent_ += static_cast<size_t>(count);
  }
  sent_ = 0;
  out_.clear();
  if (out_.capacity() > kKeptBuffer) out_.shrink_to_fit();
}

void Pusher::Receive() {
  std::array<char, 4096> chunk;
  const ssize_t count = recv(socket_.get(), chunk.data(), chunk.size(), 0);
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) Disconnect(kRetryInterval);
    return;
  }
  in_.append(chunk.data(), static_cast<size_t>(count));
  std::string_view rest = in_;
  try {
    while (const std::optional<wire::Frame> frame = wire::NextFrame(rest)) {
      if (frame->type == wire::Type::kCollect) {
        round_ = frame->As<wire::Collect>().round;
        collect_ = true;
      } else if (frame->type == wire::Type::kRequest) {
        Answer(frame->As<wire::Request>());
      } else if (frame->type == wire::Type::kError) {
        return Disconnect(kRetryAfterError);
      }
    }
  } catch (const wire::Malformed&) {
    return Disconnect(kRetryAfterError);
  }
  in_.erase(0, in_.size() - rest.size());
}

void Pusher::Answer(wire::Request request) {
  const uint64_t connection = connection_;
  const uint32_t number = request.request;
  if (Diagnostics::Handler handler = sources_.diagnostics->handler();
      handler && handlers_ < kMaxHandlers) {
    ++handlers_;
    const auto work = [=, this, text = std::move(request.text)] {
      const std::string answer = handler(text);
      --handlers_;
      QueueReply(connection, number, answer);
    };
    if (StartThread("udfm-request", work)) return;
    --handlers_;
  }
  QueueReply(connection, number, "");
}

void Pusher::QueueReply(uint64_t connection, uint32_t request, std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (connection != connection_ || replies_.size() >= kMaxReplies) return;
  text = text.substr(0, kMaxReplies);
  do {
    const std::string_view piece = text.substr(0, kReplyPiece);
    text.remove_prefix(piece.size());
    wire::Append(replies_, wire::Reply{request, text.empty(), std::string(piece)});
  } while (!text.empty());
  Wake();
}

}  // namespace udfmetrics::client
