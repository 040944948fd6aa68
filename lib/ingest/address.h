#pragma once

#include <netdb.h>
#include <sys/socket.h>

namespace udfmetrics::ingest {

// Picks the address to listen on from getaddrinfo's list. Where a name such as localhost has both
// kinds, most clients use IPv4.
inline const addrinfo* PreferIpv4(const addrinfo* first) {
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (each->ai_family == AF_INET) return each;
  }
  return first;
}

}  // namespace udfmetrics::ingest
