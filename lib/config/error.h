#pragma once

#include <stdexcept>

namespace udfmetrics::config {

// A fault in the configuration. The message gives place, key, cause and cure, and never holds a
// secret or a value that the daemon does not use.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace udfmetrics::config
