// The writing side of wire/cell_log.h.
#pragma once

#include <atomic>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include "client/system.h"
#include "wire/cell_log.h"

namespace udfmetrics::client {

// No new file is made in a directory that holds this much, as happens when no daemon ever comes.
inline constexpr size_t kMaxDirectoryFiles = 4096;
inline constexpr size_t kMaxDirectoryBytes = size_t{1} << 30;

// An append-only log of declarations and cells, at a fixed address that a forked child does not
// inherit. It is a mapped file for as long as that works, and private memory from there on.
//
// Appends need outside locking. Frames, backed and problem may be called beside them.
class CellFile {
 public:
  // Creates the file of `hello.worker` beside `socket`. With no socket, it stays private.
  CellFile(const std::string& socket, wire::Hello hello);
  CellFile(const CellFile&) = delete;
  CellFile& operator=(const CellFile&) = delete;
  ~CellFile();

  // Returns false if the log is full.
  template <typename Message>
  bool Append(const Message& message) {
    std::string frame;
    wire::Append(frame, message);
    return AppendBytes(frame);
  }

  // Returns null if the log is full.
  template <typename Cell>
  wire::CellFrame<Cell>* AppendCell(uint32_t id, int32_t page = 0, auto... arguments) {
    using Frame = wire::CellFrame<Cell>;
    char* place = ClaimAligned(sizeof(Frame));
    if (place == nullptr) return nullptr;
    auto* frame = new (place) Frame{.id = id, .page = page, .cell = Cell(arguments...)};
    Publish(place + sizeof(Frame));
    return frame;
  }

  // The whole frames so far, for a wire::CellScanner.
  std::span<char> Frames() const;
  // True once the rest is better kept for the metrics that exist.
  bool nearly_full() const { return length_ > capacity_ / 4 * 3; }

  // True while everything appended is in the file. Otherwise `problem` says why not.
  bool backed() const { return backed_; }
  const std::string& problem() const { return problem_; }
  // False if the file was never made or has been deleted.
  bool IsLinked() const;

  // In a forked child: lets go of the parent's file and with it the parent's lock.
  void Abandon() { file_.Reset(); }

 private:
  void Reserve();
  void Create(const std::string& socket, uint64_t worker);
  bool Grow(size_t needed);
  bool GrowFile(size_t size);
  void LeaveFile(std::string_view step, int error);
  bool AppendBytes(std::string_view frame);
  char* ClaimAligned(size_t size);
  void Publish(const char* end);

  char* base_ = nullptr;
  size_t capacity_ = 0;  // of the address range
  size_t usable_ = 0;    // the part of it that has memory behind it
  std::atomic<size_t> length_{0};
  Descriptor file_;
  std::string path_;
  std::atomic<bool> backed_{false};
  std::string problem_;
};

}  // namespace udfmetrics::client
