#include "client/cell_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "wire/rendezvous.h"

namespace udfmetrics::client {
namespace {

constexpr size_t kLeastStep = size_t{64} << 10;  // a multiple of every page size
constexpr size_t kGreatestStep = size_t{4} << 20;
constexpr size_t kCellAlignment = 16;
constexpr mode_t kCellFileMode = 0640;

bool IsCrowded(const std::string& path) {
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return false;
  size_t files = 0;
  size_t bytes = 0;
  const auto crowded = [&] { return files >= kMaxDirectoryFiles || bytes >= kMaxDirectoryBytes; };
  for (const dirent* entry = readdir(directory); entry != nullptr && !crowded();
       entry = readdir(directory)) {
    struct stat status{};
    if (wire::WorkerOfCellFile(entry->d_name) &&
        fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      ++files;
      bytes += static_cast<size_t>(status.st_size);
    }
  }
  closedir(directory);
  return crowded();
}

// Returns an errno value. Asking for more than `ulimit -f` allows would raise SIGXFSZ.
int Allocate(int file, size_t from, size_t to) {
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && to > limit.rlim_cur) return EFBIG;
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(file, static_cast<off_t>(from), static_cast<off_t>(to - from));
  }
  return error;
}

}  // namespace

CellFile::CellFile(const std::string& socket, wire::Hello hello) {
  Reserve();
  if (!socket.empty()) Create(socket, hello.worker);
  if (!Grow(sizeof(wire::CellFileHeader))) {
    capacity_ = 0;
    return;
  }
  new (base_) wire::CellFileHeader;
  length_ = sizeof(wire::CellFileHeader);
  hello.flags |= wire::Hello::kHasCellFile;
  Append(hello);
}

CellFile::~CellFile() {
  if (capacity_ > 0) munmap(base_, capacity_);
}

// Takes addresses only. A process under `ulimit -v` gets as many as it can have.
void CellFile::Reserve() {
  for (size_t size = wire::kMaxCellFile; size >= kLeastStep; size /= 4) {
    void* range = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (range == MAP_FAILED) continue;
    madvise(range, size, MADV_DONTFORK);
    base_ = static_cast<char*>(range);
    capacity_ = size;
    return;
  }
}

void CellFile::Create(const std::string& socket, uint64_t worker) {
  const std::string directory = wire::CellDirectory(socket);
  path_ = directory + '/' + wire::CellFileName(worker);
  if (const std::error_code error = wire::PrepareDirectories(socket)) {
    return LeaveFile("prepare the directory of", error.value());
  }
  if (IsCrowded(directory)) {
    problem_ = directory + " already holds 4,096 cell files or 1 GiB";
    return;
  }
  file_.Reset(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kCellFileMode));
  if (!file_) return LeaveFile("create", errno);
  fchmod(file_.get(), kCellFileMode);  // whatever the umask
  const struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file_.get(), F_OFD_SETLK, &whole) != 0) return LeaveFile("lock", errno);
  backed_ = true;
}

void CellFile::LeaveFile(std::string_view step, int error) {
  problem_ =
      "cannot " + std::string(step) + ' ' + path_ + ": " + std::generic_category().message(error);
  if (length_ > 0) {
    reinterpret_cast<wire::CellFileHeader*>(base_)->flags |= wire::CellFileHeader::kOutgrown;
  }
  backed_ = false;
}

bool CellFile::Grow(size_t needed) {
  if (needed <= usable_) return true;
  if (needed > capacity_) return false;
  size_t size = usable_;
  while (size < needed) size += std::clamp(size, kLeastStep, kGreatestStep);
  size = std::min(size, capacity_);
  const bool grown = (backed_ && GrowFile(size)) ||
                     mprotect(base_ + usable_, size - usable_, PROT_READ | PROT_WRITE) == 0;
  if (grown) usable_ = size;
  return grown;
}

// The blocks are allocated first: a store to a hole on a full disk would raise SIGBUS.
bool CellFile::GrowFile(size_t size) {
  if (const int error = Allocate(file_.get(), usable_, size); error != 0) {
    LeaveFile("reserve space in", error);
    return false;
  }
  if (mmap(base_ + usable_, size - usable_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
           file_.get(), static_cast<off_t>(usable_)) == MAP_FAILED) {
    LeaveFile("map", errno);
    return false;
  }
  madvise(base_ + usable_, size - usable_, MADV_DONTFORK);
  return true;
}

bool CellFile::AppendBytes(std::string_view frame) {
  const size_t start = length_;
  if (!Grow(start + frame.size())) return false;
  std::memcpy(base_ + start, frame.data(), frame.size());
  Publish(base_ + start + frame.size());
  return true;
}

char* CellFile::ClaimAligned(size_t size) {
  const size_t start = length_;
  size_t gap = (kCellAlignment - (start % kCellAlignment)) % kCellAlignment;
  if (gap > 0 && gap < wire::kHeaderSize) gap += kCellAlignment;
  if (!Grow(start + gap + size)) return nullptr;
  if (gap > 0) {
    const uint32_t padding = wire::Header(wire::Type::kPadding, gap - wire::kHeaderSize);
    std::memcpy(base_ + start, &padding, sizeof padding);
  }
  return base_ + start + gap;
}

void CellFile::Publish(const char* end) {
  const auto length = static_cast<size_t>(end - base_);
  if (backed_) reinterpret_cast<wire::CellFileHeader*>(base_)->length = length;
  length_ = length;
}

std::span<char> CellFile::Frames() const {
  const size_t length = length_;
  if (length == 0) return {};
  return std::span(base_, length).subspan(sizeof(wire::CellFileHeader));
}

bool CellFile::IsLinked() const {
  struct stat status{};
  return fstat(file_.get(), &status) == 0 && status.st_nlink > 0;
}

}  // namespace udfmetrics::client
