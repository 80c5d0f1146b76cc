#include "web/site.hpp"

#include <openssl/x509v3.h>

#include <charconv>
#include <sstream>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::web {
namespace {

using boost::beast::iequals;

// Less its port, and the brackets of an IPv6 address.
std::string_view name_in(std::string_view authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.rfind(':'));
}

asio::ip::tcp::endpoint parse_endpoint(std::string_view text) {
  const std::string_view port_text = text.substr(text.rfind(':') + 1);
  const std::string_view name = name_in(text);
  std::uint16_t port = 0;
  const auto [end, bad_port] = std::from_chars(port_text.begin(), port_text.end(), port);
  boost::system::error_code bad_address;
  const auto address =
      asio::ip::make_address(name == "localhost" ? "127.0.0.1" : name, bad_address);
  if (bad_address || bad_port != std::errc() || end != port_text.end()) {
    throw Error("--listen takes an address and a port, such as 127.0.0.1:8484 or [::]:443, not " +
                quoted_name(text));
  }
  return {address, port};
}

std::string read_or_throw(const std::string& path) {
  const auto content = read_file(path);
  if (!content) throw_errno("cannot read " + path);
  return *content;
}

}  // namespace

Site::Site(WebOptions options)
    : options_(std::move(options)), endpoint_(parse_endpoint(options_.listen)) {
  if (options_.certificate.empty() != options_.key.empty()) {
    throw Error("--tls-cert and --tls-key go together");
  }
  load_certificate();
  if (!endpoint_.address().is_loopback() && !is_secure()) {
    throw Error(
        "beyond loopback, tokens would travel in the clear; give --tls-cert and --tls-key, or "
        "--behind-tls-proxy if a proxy in front does TLS");
  }
}

void Site::load_certificate() {
  if (options_.certificate.empty()) return;
  const std::string chain = read_or_throw(options_.certificate);
  const std::string key = read_or_throw(options_.key);
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_RENEGOTIATION);
  context->set_password_callback([](auto, auto) { return std::string(); });  // never a prompt
  boost::system::error_code error;
  if (context->use_certificate_chain(asio::buffer(chain), error)) {
    throw Error(options_.certificate + " holds no certificate in PEM: " + error.message());
  }
  if (context->use_private_key(asio::buffer(key), asio::ssl::context::pem, error) ||
      SSL_CTX_check_private_key(context->native_handle()) != 1) {
    throw Error(options_.key +
                " does not hold that certificate's key, in PEM and with no password");
  }
  tls_ = std::move(context);
}

std::string Site::url() const {
  if (options_.is_proxied && !options_.hosts.empty()) return "https://" + options_.hosts.front();
  std::ostringstream url;
  url << (tls_ ? "https://" : "http://");
  if (!options_.hosts.empty()) {
    url << name_in(options_.hosts.front()) << ':' << endpoint_.port();
  } else if (endpoint_.address().is_unspecified()) {
    url << "localhost:" << endpoint_.port();
  } else {
    url << endpoint_;
  }
  return url.str();
}

// No other site's page has an address or localhost as its host.
bool Site::is_own_name(std::string_view host) const {
  const std::string_view name = name_in(host);
  boost::system::error_code is_no_address;
  asio::ip::make_address(name, is_no_address);
  if (!is_no_address || iequals(name, "localhost")) return true;
  const auto is_it = [name](const std::string& own) { return iequals(name_in(own), name); };
  if (std::ranges::any_of(options_.hosts, is_it)) return true;
  if (!tls_ || name.empty() || name.starts_with('.')) return false;
  X509* const certificate = SSL_CTX_get0_certificate(tls_->native_handle());
  return X509_check_host(certificate, &name.front(), name.size(), 0, nullptr) == 1;
}

void Site::check(const Request& request) const {
  const std::string_view host = header(request, http::field::host);
  if (request.count(http::field::host) != 1 || !is_own_name(host)) {
    throw Refusal(status::kForbidden, "this server does not go by the name " + quoted_name(host) +
                                          "; start it with --host if it should");
  }
  // A link from elsewhere may lead to a page, which shows nothing until it has made a call.
  if (request.method() == http::verb::get || request.method() == http::verb::head) return;
  const auto origin = request.find(http::field::origin);
  const std::string_view site = header(request, "Sec-Fetch-Site");
  const bool has_other_origin =
      origin != request.end() &&
      !iequals(origin->value(), (is_secure() ? "https://" : "http://") + std::string(host));
  if (has_other_origin || (!site.empty() && site != "same-origin" && site != "none")) {
    throw Refusal(status::kForbidden, "a page of another origin may not call this server");
  }
}

}  // namespace jobmill::web
