// A terminal that is drawn again and again, and is left as it was found.
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "cgleash/files.hpp"
#include "report/top/top.hpp"

namespace cgleash::report {
namespace {

// A launcher may look at its job only every 1.05 s, and the screen is to be at most 2 s behind.
constexpr int milliseconds_between_frames = 700;

// While this exists, the terminal shows a second screen, keys arrive at once, and signals wait for its end.
class Screen {
 public:
  Screen() {
    tcdrain(STDOUT_FILENO);  // In the background, this stops us until the shell gives us the terminal.
    sigset_t held{};
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGTSTP}) sigaddset(&held, signal);
    signals_ = Fd(signalfd(-1, &held, SFD_CLOEXEC));
    sigprocmask(SIG_BLOCK, signals_ ? &held : nullptr, &mask_);
    has_keys_ = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &settings_) == 0;
    termios direct = settings_;
    direct.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    direct.c_cc[VMIN] = 1;
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &direct);
    write_all(STDOUT_FILENO, "\033[?1049h\033[?25l");
  }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() {
    write_all(STDOUT_FILENO, "\033[?25h\033[?1049l");
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &settings_);
    sigprocmask(SIG_SETMASK, &mask_, nullptr);
  }

  enum class Next { draw, take_signal, quit };

  Next wait() {
    std::array<pollfd, 2> waits{{{signals_.get(), POLLIN, 0}, {has_keys_ ? STDIN_FILENO : -1, POLLIN, 0}}};
    poll(waits.data(), waits.size(), milliseconds_between_frames);
    if (waits[0].revents != 0) return Next::take_signal;
    if (waits[1].revents == 0) return Next::draw;
    std::array<char, 64> keys{};
    const bool has_ended = read(STDIN_FILENO, keys.data(), keys.size() - 1) <= 0;
    return has_ended || std::strpbrk(keys.data(), "qQ\4") != nullptr ? Next::quit : Next::draw;
  }

 private:
  Fd signals_;
  sigset_t mask_{};
  termios settings_{};
  bool has_keys_ = false;
};

Window window() {
  winsize size{};
  const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
  return is_known ? Window{size.ws_row, size.ws_col} : Window{24, page_width};
}

// Each line is cleared just before it is written, which flickers less than clearing the screen.
std::string frame_of(std::string_view text) {
  std::string frame = "\033[H\033[K";
  for (const std::string_view line : split(text, "\n")) {
    if (line.data() != text.data()) frame += "\n\033[K";
    frame += line;
  }
  return frame + "\033[J";
}

}  // namespace

void keep_showing(const std::function<std::string(Window)>& draw) {
  // After Ctrl-Z and fg, the screen is set up again.
  for (auto next = Screen::Next::draw; next != Screen::Next::quit;) {
    Screen screen;
    do {
      print(frame_of(draw(window())));
      next = screen.wait();
    } while (next == Screen::Next::draw);
  }
}

}  // namespace cgleash::report
