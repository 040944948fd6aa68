#include "daemon/commands.h"

#include <map>
#include <stdexcept>

#include "daemon/stacks.h"

namespace udfmetrics::daemon {

void RunCommand(Context& context, const wire::Control& control, const ingest::Respond& respond) {
  using Command = void (*)(Context&, const std::string& argument, const ingest::Respond&);
  static const std::map<std::string, Command> commands = {
      {"jmx", AnswerJmx},
      {"send", AnswerSend},
      {"doctor", AnswerDoctor},
      {"readings", AnswerReadings},
      {"ping",
       [](Context& daemon, const std::string& /*argument*/, const ingest::Respond& answer) {
         answer(true, "udfmetrics " UDFMETRICS_VERSION " serves " + daemon.url);
       }},
      {"stacks", GatherStacks},
  };
  const auto found = commands.find(control.command);
  try {
    if (found == commands.end()) {
      throw std::runtime_error("this daemon (" UDFMETRICS_VERSION ") has no such command");
    }
    found->second(context, control.argument, respond);
  } catch (const std::runtime_error& error) {
    respond(false, error.what());
  }
}

}  // namespace udfmetrics::daemon
