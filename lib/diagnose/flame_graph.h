#pragma once

#include <string>

#include "diagnose/profile.h"

namespace udfmetrics::diagnose {

// A self-contained SVG document, without a script, for a profile that took `seconds`.
std::string FlameGraph(const ProfileNode& root, double seconds);

}  // namespace udfmetrics::diagnose
