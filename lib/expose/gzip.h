#pragma once

#include <memory>

#include "expose/body.h"

namespace udfmetrics::expose {

// `plain` as one gzip member.
std::unique_ptr<Body> Gzip(std::unique_ptr<Body> plain);

}  // namespace udfmetrics::expose
