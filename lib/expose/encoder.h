#pragma once

#include <memory>

#include "expose/output.h"
#include "expose/section.h"

namespace udfmetrics::expose {

// The syntax of one format.
class Encoder {
 public:
  virtual ~Encoder() = default;
  // Writes a section's header. Returns the number of pieces in each of its rows.
  virtual size_t Begin(const Section& section, Output& out) = 0;
  // Writes one piece, which holds the row's labels once; nothing if its sample is absent.
  virtual void Write(const Section& section, const store::Row& row, size_t piece, Output& out) = 0;
  // What follows the last section.
  virtual std::string_view trailer() const = 0;
};

std::unique_ptr<Encoder> MakeTextEncoder(bool open_metrics);
std::unique_ptr<Encoder> MakeProtobufEncoder();

}  // namespace udfmetrics::expose
