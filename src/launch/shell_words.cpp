#include "launch/shell_words.hpp"

#include <utility>

namespace muster::launch {
namespace {

class Splitter {
 public:
  explicit Splitter(View script) : rest_(script) {}

  std::vector<Argv> run() {
    while (!rest_.empty()) take(next());
    end_command();
    return std::move(commands_);
  }

 private:
  char next() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  void take(char c) {
    if (c == '\\') return take_escaped();
    if (c == '\'' || c == '"') return take_quoted(c);
    if (c == '#' && word_.empty()) {
      return rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    }
    if (c == ' ' || c == '\t' || c == '\r') return end_word();
    const bool redirects = c == '&' && (word_.ends_with('>') || rest_.starts_with('>'));
    if (!redirects && View(";&|()`\n").find(c) != View::npos) return end_command();
    word_ += c;
  }

  void take_escaped() {
    if (rest_.empty()) return;
    if (const char c = next(); c != '\n') word_ += c;
  }

  void take_quoted(char quote) {
    while (!rest_.empty()) {
      const char c = next();
      if (c == quote) return;
      if (c == '\\' && quote == '"') {
        take_escaped();
      } else {
        word_ += c;
      }
    }
  }

  void end_word() {
    if (!word_.empty()) words_.push_back(std::exchange(word_, {}));
  }

  void end_command() {
    end_word();
    if (!words_.empty()) commands_.push_back(std::exchange(words_, {}));
  }

  View rest_;
  std::string word_;
  Argv words_;
  std::vector<Argv> commands_;
};

}  // namespace

std::vector<Argv> split_commands(View script) { return Splitter(script).run(); }

}  // namespace muster::launch
