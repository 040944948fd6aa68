#pragma once

#include <string>

namespace udfmetrics::python {

// Answers a wire::StackRequest with wire::Stacks, on a thread that does not hold the GIL. It
// returns about a second late if another thread keeps the GIL.
std::string AnswerStackRequest(const std::string& request);

}  // namespace udfmetrics::python
