// What prometheus-cpp needs to hold and serialise the series on standard input, which are lines
// of `name value label=value...`. Prints bytes for each series, milliseconds for a scrape before
// HTTP, and the total.
#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

namespace {

double ResidentBytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace

int main() {
  prometheus::Registry registry;
  const double empty = ResidentBytes();
  double series = 0;
  for (std::string line; std::getline(std::cin, line); ++series) {
    std::istringstream words(line);
    std::string name;
    double value = 0;
    words >> name >> value;
    prometheus::Labels labels;
    for (std::string label; words >> label;) {
      labels[label.substr(0, label.find('='))] = label.substr(label.find('=') + 1);
    }
    prometheus::BuildCounter().Name(name).Register(registry).Add(labels).Increment(value);
  }
  const double bytes = (ResidentBytes() - empty) / series;

  std::vector<double> times;
  for (int run = 0; run < 5; ++run) {
    const auto began = std::chrono::steady_clock::now();
    if (prometheus::TextSerializer().Serialize(registry.Collect()).empty()) return 1;
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began)
            .count());
  }
  std::ranges::sort(times);
  double total = 0;
  for (const auto& family : registry.Collect()) {
    for (const auto& metric : family.metric) total += metric.counter.value;
  }
  std::cout << std::fixed << bytes << ' ' << times[2] << ' ' << total << '\n';
}
