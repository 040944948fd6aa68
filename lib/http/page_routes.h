// The status page and what it loads.
#pragma once

#include "http/routes.h"

namespace udfmetrics::http {

void ServePage(const Request& request, const Backend& backend, const Respond& respond);
void ServePageStyle(const Request& request, const Backend& backend, const Respond& respond);
void ServePageScript(const Request& request, const Backend& backend, const Respond& respond);
// Takes the parameters `search`, `sort`, `limit`, and `under` once for each level of the tree.
void ServePageData(const Request& request, const Backend& backend, const Respond& respond);

}  // namespace udfmetrics::http
