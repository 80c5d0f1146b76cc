// The options of jobmill-web, which `jobmill web` takes too.
#pragma once

#include "base/option_parser.hpp"

namespace jobmill {

inline constexpr const char* kUsualWebAddress = "127.0.0.1:8484";
inline constexpr const char* kLoginPath = "/login?code=";

struct WebOptions {
  void declare(OptionParser& parser) {
    parser.option("--listen", "ADDRESS:PORT", "Default " + listen + "; port 0 takes a free one",
                  listen);
    parser.option("--tls-cert", "FILE", "The certificate and its chain, in PEM", certificate);
    parser.option("--tls-key", "FILE", "Its private key, in PEM", key);
    parser.flag("--behind-tls-proxy", "A proxy in front does TLS, so serve without", is_proxied);
    parser.repeatable("--host", "NAME", "A further name by which it is reached; repeatable",
                      [this](const std::string& name) { hosts.push_back(name); });
  }

  // As a command line that gives the same.
  Words words() const {
    Words all{"--listen", listen};
    if (!certificate.empty()) all.insert(all.end(), {"--tls-cert", certificate});
    if (!key.empty()) all.insert(all.end(), {"--tls-key", key});
    if (is_proxied) all.emplace_back("--behind-tls-proxy");
    for (const std::string& host : hosts) all.insert(all.end(), {"--host", host});
    return all;
  }

  std::string listen = kUsualWebAddress;
  std::string certificate;
  std::string key;
  bool is_proxied = false;
  std::vector<std::string> hosts;
};

}  // namespace jobmill
