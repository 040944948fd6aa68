// Delimited io.prometheus.client.MetricFamily messages.
#include <algorithm>
#include <array>
#include <bit>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>

#include "expose/encoder.h"
#include "metric/sketch.h"

namespace udfmetrics::expose {
namespace {

using protozero::pbf_writer;

// Field numbers of metrics.proto.
namespace field {
constexpr uint32_t kFamilyName = 1, kFamilyHelp = 2, kFamilyType = 3, kFamilyMetric = 4;
constexpr uint32_t kLabel = 1, kLabelName = 1, kLabelValue = 2;
constexpr uint32_t kValue = 1;                               // of a gauge, counter or untyped
constexpr uint32_t kCount = 1, kSum = 2;                     // of a summary or histogram
constexpr uint32_t kQuantile = 3, kRank = 1, kAtRank = 2;    // of a summary
constexpr uint32_t kBucket = 3, kCumulative = 1, kUpTo = 2;  // of a classic histogram
constexpr uint32_t kSchema = 5, kZeroThreshold = 6, kZeroCount = 7;
constexpr uint32_t kNegativeSpan = 9, kNegativeDelta = 10, kPositiveSpan = 12, kPositiveDelta = 13;
constexpr uint32_t kSpanOffset = 1, kSpanLength = 2;
}  // namespace field

struct ProtoType {
  int32_t number;  // in the enum MetricType
  uint32_t field;  // of Metric, which holds the value
};

ProtoType ProtoTypeOf(const Section& section) {
  constexpr std::array<ProtoType, 4> kByColumnType = {{{0, 3}, {1, 2}, {2, 4}, {4, 7}}};
  constexpr ProtoType kUntyped = {3, 5};
  return section.typed ? kByColumnType.at(static_cast<size_t>(section.column->type)) : kUntyped;
}

void AddLabel(pbf_writer& metric, std::string_view name, std::string_view value) {
  pbf_writer pair(metric, field::kLabel);
  pair.add_string(field::kLabelName, name.data(), name.size());
  pair.add_string(field::kLabelValue, value.data(), value.size());
}

std::string EncodeLabels(const store::Labels& labels) {
  std::string encoded;
  pbf_writer metric(encoded);
  for (const auto& [name, value] : labels.Served()) AddLabel(metric, name, value);
  encoded.shrink_to_fit();
  return encoded;
}

void AddQuantiles(pbf_writer& summary, const Statistics& recent) {
  for (size_t i = 0; i < kQuantiles.size(); ++i) {
    pbf_writer quantile(summary, field::kQuantile);
    quantile.add_double(field::kRank, kQuantiles[i]);
    quantile.add_double(field::kAtRank, recent.quantiles[i]);
  }
}

void AddClassicBuckets(pbf_writer& histogram, std::span<const double> bounds,
                       const store::Detail& detail) {
  for (size_t i = 0; i < detail.cumulative.size(); ++i) {
    pbf_writer bucket(histogram, field::kBucket);
    bucket.add_uint64(field::kCumulative, detail.cumulative[i]);
    bucket.add_double(field::kUpTo, bounds[i]);
  }
}

// [first, last) are the buckets of one sign, by rising magnitude.
template <typename Iterator>
void AddNativeSide(pbf_writer& histogram, Iterator first, Iterator last, uint32_t span_field,
                   uint32_t delta_field) {
  const auto index = [](Iterator bucket) { return std::abs(bucket->key) - kKeyBias; };
  int32_t end = 0;  // of the previous span
  for (Iterator bucket = first; bucket != last;) {
    const int32_t start = index(bucket);
    pbf_writer span(histogram, span_field);
    span.add_sint32(field::kSpanOffset, start - end);
    for (end = start; bucket != last && index(bucket) == end; ++bucket) ++end;
    span.add_uint32(field::kSpanLength, static_cast<uint32_t>(end - start));
  }
  if (first == last) return;
  protozero::packed_field_sint64 deltas(histogram, delta_field);
  for (uint64_t previous = 0; first != last; previous = first->count, ++first) {
    deltas.add_element(static_cast<int64_t>(first->count - previous));
  }
}

void AddNativeBuckets(pbf_writer& histogram, std::span<const store::Bucket> buckets) {
  const auto zero = std::ranges::equal_range(buckets, 0, {}, &store::Bucket::key);
  histogram.add_sint32(field::kSchema, kSchema);
  histogram.add_double(field::kZeroThreshold, kZeroThreshold);
  histogram.add_uint64(field::kZeroCount, zero.empty() ? 0 : zero.front().count);
  AddNativeSide(histogram, std::reverse_iterator(zero.begin()), buckets.rend(),
                field::kNegativeSpan, field::kNegativeDelta);
  AddNativeSide(histogram, zero.end(), buckets.end(), field::kPositiveSpan, field::kPositiveDelta);
}

void WriteVarint(uint64_t value, Output& out) {
  std::array<char, protozero::max_varint_length> bytes;
  out << std::string_view(bytes.data(), protozero::add_varint_to_buffer(bytes.data(), value));
}

// The first byte of a family's Metric field, whose wire type is length-delimited.
constexpr char kMetricKey = (field::kFamilyMetric << 3) | 2;

// A family's length precedes it, so each is encoded twice: to measure it, then to write it.
class ProtobufEncoder final : public Encoder {
 public:
  size_t Begin(const Section& section, Output& out) override {
    const ProtoType type = ProtoTypeOf(section);
    value_field_ = type.field;
    scalar_.clear();
    {
      pbf_writer metric(scalar_);
      pbf_writer(metric, value_field_).add_double(field::kValue, 0);
    }
    const size_t pieces = section.compound() ? 1 : section.slots.size();
    uint64_t length = 0;
    for (const store::Row& row : section.family->rows) {
      for (size_t piece = 0; piece < pieces; ++piece) {
        const std::string_view rest = EncodeRest(section, row, piece);
        if (rest.empty()) continue;
        const size_t size = section.labels(row).Binary(EncodeLabels).size() + rest.size();
        length += sizeof(kMetricKey) + protozero::length_of_varint(size) + size;
      }
    }
    scratch_.clear();
    pbf_writer family(scratch_);
    family.add_string(field::kFamilyName, section.name);
    family.add_string(field::kFamilyHelp, section.column->help);
    family.add_enum(field::kFamilyType, type.number);
    WriteVarint(scratch_.size() + length, out);
    out << scratch_;
    return pieces;
  }

  void Write(const Section& section, const store::Row& row, size_t piece, Output& out) override {
    const std::string_view rest = EncodeRest(section, row, piece);
    if (rest.empty()) return;
    const std::string_view labels = section.labels(row).Binary(EncodeLabels);
    out << std::string_view(&kMetricKey, 1);
    WriteVarint(labels.size() + rest.size(), out);
    out << labels << rest;
  }

  std::string_view trailer() const override { return ""; }

 private:
  // What a Metric holds after its scope's labels; empty if the sample is absent.
  std::string_view EncodeRest(const Section& section, const store::Row& row, size_t piece) {
    if (section.compound()) return EncodeCompound(section, section.detail(row));
    const Slot& slot = section.slots[piece];
    const Number number = section.Read(row, slot);
    if (!number.present()) return {};
    const double value = number.real();
    static_assert(std::endian::native == std::endian::little);
    std::memcpy(&scalar_[scalar_.size() - sizeof(value)], &value, sizeof(value));
    if (slot.bound.empty()) return scalar_;
    scratch_.clear();
    pbf_writer metric(scratch_);
    AddLabel(metric, slot.label(), slot.bound);
    return scratch_ += scalar_;
  }

  std::string_view EncodeCompound(const Section& section, const store::Detail& detail) {
    scratch_.clear();
    {
      pbf_writer metric(scratch_);
      pbf_writer value(metric, value_field_);
      value.add_uint64(field::kCount, detail.count);
      value.add_double(field::kSum, detail.sum.value_or(0));
      if (section.column->type == store::Column::Type::kHistogram) {
        AddClassicBuckets(value, section.family->info->bounds, detail);
        if (section.native()) AddNativeBuckets(value, detail.buckets);
      } else if (detail.recent) {
        AddQuantiles(value, *detail.recent);
      }
    }
    return scratch_;
  }

  uint32_t value_field_ = 0;
  std::string scalar_;  // the section's value field, which ends in the double to overwrite
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Encoder> MakeProtobufEncoder() { return std::make_unique<ProtobufEncoder>(); }

}  // namespace udfmetrics::expose
