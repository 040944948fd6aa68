#pragma once

#include <functional>

#include "http/backend.h"
#include "http/message.h"

namespace udfmetrics::http {

// Takes the one response to a request, now or later, on the server's thread. HEAD is answered like
// GET: the connection leaves the body out.
using Respond = std::function<void(Response)>;

// Answers a request that has been admitted. Snapshots of `backend` must arrive on the server's
// thread, and only while `backend` lives.
void Route(const Request& request, const Backend& backend, const Respond& respond);

}  // namespace udfmetrics::http
