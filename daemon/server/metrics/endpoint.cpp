#include "metrics/endpoint.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>

namespace jobmill::metrics {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr long kMostScrapes = 8;
constexpr Duration kLongestScrape = std::chrono::seconds(10);
constexpr Duration kPauseAfterError = std::chrono::seconds(1);

struct Scrape : std::enable_shared_from_this<Scrape> {
  Scrape(io::Loop& loop, tcp::socket accepted, std::shared_ptr<int> counted)
      : socket(std::move(accepted)),
        deadline(loop, [this] { socket.close(); }),
        token(std::move(counted)) {
    deadline.start(kLongestScrape);
  }

  void respond(const std::string& status, const std::string& body) {
    response = "HTTP/1.1 " + status +
               "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nConnection: close"
               "\r\nContent-Length: " +
               std::to_string(body.size()) + "\r\n\r\n" + body;
    asio::async_write(socket, asio::buffer(response),
                      [self = shared_from_this()](error_code, std::size_t) {});
  }

  tcp::socket socket;
  io::Timer deadline;
  std::shared_ptr<int> token;
  boost::beast::flat_buffer buffer;
  http::request<http::empty_body> request;
  std::string response;
};

}  // namespace

struct Endpoint::State : std::enable_shared_from_this<State> {
  State(io::Loop& events, Collect collector) : loop(events), collect(std::move(collector)) {}

  void accept() {
    acceptor.async_accept([self = shared_from_this()](error_code error, tcp::socket socket) {
      if (!self->acceptor.is_open()) return;
      if (error) {
        self->pause.start(kPauseAfterError);
        return;
      }
      if (self->token.use_count() <= kMostScrapes) {
        self->serve(std::make_shared<Scrape>(self->loop, std::move(socket), self->token));
      }
      self->accept();
    });
  }

  void serve(const std::shared_ptr<Scrape>& scrape) {
    const auto answer = [self = shared_from_this(), scrape](error_code error, std::size_t) {
      if (error || !self->acceptor.is_open()) return;
      const auto target = scrape->request.target();
      if (scrape->request.method() != http::verb::get ||
          target.substr(0, target.find('?')) != "/metrics") {
        scrape->respond("404 Not Found", "The metrics are at GET /metrics\n");
        return;
      }
      self->loop.dispatch([&] {
        self->collect([scrape](const std::string& text) { scrape->respond("200 OK", text); });
      });
    };
    http::async_read(scrape->socket, scrape->buffer, scrape->request, answer);
  }

  io::Loop& loop;
  Collect collect;
  tcp::acceptor acceptor{loop.context()};
  io::Timer pause{loop, [this] { accept(); }};
  std::shared_ptr<int> token = std::make_shared<int>();  // each scrape holds a copy
};

Endpoint::Endpoint(io::Loop& loop, const std::string& listen, Collect collect)
    : state_(std::make_shared<State>(loop, std::move(collect))) {
  const std::size_t colon = listen.rfind(':');
  std::string host = listen.substr(0, colon);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  try {
    const tcp::endpoint place(asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host),
                              std::stoi(listen.substr(colon + 1)));
    state_->acceptor = tcp::acceptor(loop.context(), place);
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error("metrics.listen: cannot listen on " + listen + ": " +
                             error.code().message());
  }
  state_->accept();
}

Endpoint::~Endpoint() {
  state_->pause.cancel();
  state_->acceptor.close();
}

}  // namespace jobmill::metrics
