// Where the program listens, how, and by which names it may be reached.
#pragma once

#include "base/web_options.hpp"
#include "web/http.hpp"

namespace jobmill::web {

class Site {
 public:
  // Throws Error for options that are wrong or not safe, and files that cannot be used.
  explicit Site(WebOptions options);

  const asio::ip::tcp::endpoint& endpoint() const { return endpoint_; }
  void set_port(std::uint16_t port) { endpoint_.port(port); }
  std::string url() const;

  // Null without TLS. A connection keeps the one that it began with.
  std::shared_ptr<asio::ssl::context> tls() const { return tls_; }
  void load_certificate();

  // Whether browsers reach it over TLS.
  bool is_secure() const { return tls_ != nullptr || options_.is_proxied; }

  // Keeps out the pages of other sites, also those whose names have been made to lead here. Throws
  // Refusal.
  void check(const Request& request) const;

 private:
  bool is_own_name(std::string_view host) const;

  const WebOptions options_;
  asio::ip::tcp::endpoint endpoint_;
  std::shared_ptr<asio::ssl::context> tls_;
};

}  // namespace jobmill::web
