#include "view/screen.h"

#include "unit/catch.h"
#include "unit/view/support.h"
#include "view/text.h"

namespace udfmetrics::test {

TEST_CASE("text that could steer a terminal is spelled out") {
  CHECK(view::Printable("a\x1b[2J\n\x7f") == R"(a\u001b[2J\u000a\u007f)");
  CHECK(view::Printable("\xc2\x9b größe") == R"(\u009b größe)");
  CHECK(view::Printable("a\x9b").find('\x9b') == std::string::npos);
}

TEST_CASE("text is measured and shortened in cells") {
  CHECK(view::Width("注文a") == 5);
  CHECK(view::Elide("abcdefghij", 5) == "ab…ij");
  for (size_t width = 0; width < 12; ++width) {
    CHECK(view::Width(view::Elide("注文a注文の数", width)) <= width);
  }
}

TEST_CASE("integers are printed whole") {
  CHECK(view::Figure(Number::Integer(9'007'199'254'740'993)) == "9007199254740993");
  CHECK(view::Figure(Number::Real(0.25)) == "0.25");
  CHECK(view::Figure(Number::Real(12345.678)) == "12346");
}

TEST_CASE("the screen fits a terminal of any size") {
  view::Screen screen({});
  screen.Update(Shop().Read());
  for (size_t size = 1; size < 100; size += 3) {
    const auto lines = screen.Draw(size, size / 4);
    REQUIRE(lines.size() == size / 4);
    for (const view::Line& line : lines) REQUIRE(view::Width(line.text) <= size);
  }
}

TEST_CASE("scrolling stops at the last series") {
  view::Screen screen({});
  screen.Update(Shop().Read());
  screen.Draw(100, 5);
  for (int i = 0; i < 9; ++i) screen.Press(view::Screen::Key::kPageDown);
  const auto lines = screen.Draw(100, 5);
  CHECK(lines[0].text.ends_with("rows 5-6"));
  CHECK(lines[3].text.find("numRecordsIn") != std::string::npos);
}

TEST_CASE("while a filter is typed, letters are no commands") {
  view::Screen screen({});
  screen.Update(Shop().Read());
  for (const char32_t character : std::u32string(U"/qsé")) screen.Type(character);
  screen.Press(view::Screen::Key::kBackspace);
  CHECK_FALSE(screen.finished());
  CHECK(screen.Draw(100, 5)[0].text.ends_with("by scope   filter: qs"));
}

}  // namespace udfmetrics::test
