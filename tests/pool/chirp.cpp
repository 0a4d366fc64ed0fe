// The chirp client, against a server of the test's own that reads requests as the starter does.
#include "htcondor/chirp.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <functional>
#include <future>
#include <thread>

#include "examples.hpp"

namespace cgleash::htcondor {
namespace {

using Request = std::vector<std::string>;
constexpr Seconds ample{60};

Attributes two_attributes() { return {{"ChirpA", "\"a b\""}, {"ChirpB", "2"}}; }

// Words end at a blank, and a backslash stands for the byte after it.
Request words_of(std::string_view line) {
  Request words(1);
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (std::isspace(static_cast<unsigned char>(line[i])) != 0) {
      words.emplace_back();
    } else {
      words.back() += line.at(line[i] == '\\' ? ++i : i);
    }
  }
  return words;
}

class Server {
 public:
  Server() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
    port = ntohs(address.sin_port);
  }

  [[nodiscard]] std::string config() const { return fmt::format("127.0.0.1 {} secret\n", port); }
  void listen() const { REQUIRE(::listen(listener_.get(), 4) == 0); }

  // While its queue is full, the kernel drops the packets of new clients.
  void fill_queue() const {
    REQUIRE(::listen(listener_.get(), 0) == 0);
    Chirp(config(), true).connect(Seconds(10));
  }
  void empty_queue() const { REQUIRE(Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC))); }

  [[nodiscard]] bool was_called() const {
    pollfd waiting{listener_.get(), POLLIN, 0};
    return poll(&waiting, 1, 0) > 0;
  }

  // Serves one client until it has sent everything. An empty answer hangs up.
  void serve(const std::function<std::string(const Request&)>& answer) {
    listen();
    thread_ = std::jthread([this, answer] {
      const Fd client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      std::string line;
      for (char c = 0; recv(client.get(), &c, 1, 0) == 1;) {
        if (c != '\n') {
          line += c;
          continue;
        }
        const std::string reply = answer(requests_.emplace_back(words_of(std::exchange(line, {}))));
        if (reply.empty()) return;
        send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
      }
    });
  }

  const std::vector<Request>& requests() {
    thread_.join();
    return requests_;
  }

  std::uint16_t port = 0;

 private:
  Fd listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::vector<Request> requests_;
  std::jthread thread_;
};

std::string agree(const Request& /*request*/) { return "0\n"; }

}  // namespace

TEST_CASE("without remote updates only the last attributes are sent, as delayed ones") {
  Server server;
  server.serve(agree);
  Chirp chirp(server.config(), false);
  chirp.connect();
  chirp.announce(two_attributes());
  CHECK(chirp.deliver(two_attributes(), "a log line", ample) == Receipt::by_starter);
  CHECK(server.requests() == std::vector<Request>{{"cookie", "secret"},
                                                  {"set_job_attr_delayed", "ChirpA", "\"a b\""},
                                                  {"set_job_attr_delayed", "ChirpB", "2"}});
}

TEST_CASE("with remote updates all arrives in order, and no older delayed value is left to overwrite it") {
  Server server;
  server.serve(agree);
  Chirp chirp(server.config(), true);
  chirp.connect();
  chirp.announce({{"ChirpB", "1"}});
  CHECK(chirp.deliver({{"ChirpB", "2"}, {"Other", "4", Route::at_once}, {"ChirpLast", "3", Route::delayed}},
                      "a log line", ample) == Receipt::by_schedd);
  CHECK(server.requests() == std::vector<Request>{{"cookie", "secret"},
                                                  {"set_job_attr_delayed", "ChirpB", "1"},
                                                  {"set_job_attr", "ChirpB", "1"},
                                                  {"ulog", "a log line"},
                                                  {"set_job_attr_delayed", "ChirpB", "2"},
                                                  {"set_job_attr", "ChirpB", "2"},
                                                  {"set_job_attr", "Other", "4"},
                                                  {"set_job_attr_delayed", "ChirpB", "2"},
                                                  {"set_job_attr_delayed", "ChirpLast", "3"}});
}

TEST_CASE("a run with no news costs the schedd no transaction at its end") {
  Server server;
  server.serve(agree);
  CHECK(Chirp(server.config(), true).deliver({{"ChirpB", "2"}}, std::nullopt, ample) == Receipt::by_starter);
  CHECK(server.requests() ==
        std::vector<Request>{{"cookie", "secret"}, {"set_job_attr_delayed", "ChirpB", "2"}});
}

TEST_CASE("attributes have reached the starter or the schedd only if all of them have") {
  const auto receipt = [](const std::function<bool(const Request&)>& refuses,
                          std::string_view refusal = "-8\n") {
    Server server;
    server.serve([&](const Request& request) { return std::string(refuses(request) ? refusal : "0\n"); });
    return Chirp(server.config(), true).deliver(two_attributes(), "news", ample);
  };
  CHECK(receipt([](const Request& request) { return request[0] == "ulog"; }) == Receipt::by_schedd);
  CHECK(receipt([](const Request& request) { return request[0] == "set_job_attr"; }) == Receipt::by_starter);
  CHECK(receipt([](const Request& request) {
          return request[0] == "set_job_attr" && request[1] == "ChirpA";
        }) == Receipt::by_starter);
  CHECK(receipt([](const Request& request) { return request[0] == "set_job_attr_delayed"; }) ==
        Receipt::none);
  CHECK(receipt([](const Request& request) { return request[1] == "ChirpA"; }) == Receipt::none);
  CHECK(receipt([](const Request& request) { return request[1] == "ChirpB"; }, "") == Receipt::none);
  CHECK(receipt([](const Request&) { return true; }, std::string(3000, 'x')) == Receipt::none);
  // A starter that dies midway leaves a row of answers that all say yes.
  int answered = 0;
  CHECK(receipt([&](const Request&) { return ++answered > 5; }, "") == Receipt::none);
}

TEST_CASE("a dead or silent server is given up") {
  const Server server;
  CHECK(Chirp(server.config(), true).deliver(two_attributes(), std::nullopt, ample) == Receipt::none);
  server.listen();
  Chirp chirp(server.config(), true);
  chirp.connect();
  chirp.announce(two_attributes());
  CHECK(chirp.deliver(two_attributes(), std::nullopt, Seconds(0.05)) == Receipt::none);
  CHECK(server.was_called());
}

TEST_CASE("news reaches a server that refused the first connection, and lost a packet of the second") {
  Server server;
  Chirp chirp(server.config(), true);
  chirp.connect();
  server.fill_queue();
  auto receipt =
      std::async(std::launch::async, [&] { return chirp.deliver(two_attributes(), "news", ample); });
  REQUIRE(receipt.wait_for(Chirp::brief_wait * 3) == std::future_status::timeout);
  server.empty_queue();
  server.serve(agree);
  CHECK(receipt.get() == Receipt::by_schedd);
}

TEST_CASE("nothing is sent unless the config is a loopback number, a port and a cookie") {
  const Server server;
  server.listen();
  // Each would reach this server if it were accepted.
  for (const auto& config :
       {fmt::format("0.0.0.0 {} c", server.port), fmt::format("localhost {} c", server.port),
        fmt::format("127.0.0.1 {}", server.port), fmt::format("127.0.0.1 {} c", server.port + 65536)}) {
    INFO(config);
    CHECK(Chirp(config, true).deliver(two_attributes(), std::nullopt, Seconds(0.05)) == Receipt::none);
    CHECK(!server.was_called());
  }
}

TEST_CASE("any text stays one string in one request, within the starter's size") {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    const std::string text = dice.text(round % 2 == 0 ? 40 : 3000);
    const std::string literal = chirp_string(text);
    REQUIRE(literal.size() <= 993);
    REQUIRE(literal.find_first_of("\"\\", 1) == literal.size() - 1);
    REQUIRE(printable(literal) == literal);
    Server server;
    server.serve(agree);
    REQUIRE(Chirp(server.config(), true).deliver({{"ChirpText", literal}}, "log " + text, ample) ==
            Receipt::by_schedd);
    const auto& requests = server.requests();
    REQUIRE(requests.size() == 5);
    REQUIRE(requests[1].size() == 2);
    REQUIRE(requests[4] == Request{"set_job_attr_delayed", "ChirpText", literal});
  }
}

}  // namespace cgleash::htcondor
