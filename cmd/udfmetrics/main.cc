// The command line. CLI11 is slow to compile, so only this file includes it.
#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "commands.h"
#include "daemon/serve.h"
#include "wire/rendezvous.h"

namespace udfmetrics::cmd {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "udfmetrics " UDFMETRICS_VERSION);
    app_.footer("`udfmetrics SUBCOMMAND --help` gives options and examples.");
    app_.require_subcommand(0, 1);

    WithConfig(Add("serve", "Run the daemon",
                   "udfmetrics serve\n"
                   "  udfmetrics serve --config config.yaml -Dmetrics.reporter.prom.port=9300",
                   [this] { return daemon::Serve(sources_), 0; }));
    WithConfig(Add("check-config", "Print the settings that `serve` would use, and their origins",
                   "udfmetrics check-config --config config.yaml",
                   [this] { return CheckConfig(sources_); }));
    WithSocket(Add("ping", "Exit with 0 if the daemon answers within 5 seconds; for health checks",
                   "udfmetrics ping", [this] { return Ping(socket_); }));
    WithSocket(Add("reload", "Have the running daemon read its configuration again",
                   "udfmetrics reload", [this] { return Reload(socket_); }));
    AddSend();
  }

  int Run(int argc, char** argv) {
    CLI11_PARSE(app_, argc, argv);
    if (app_.get_subcommands().empty()) std::cout << app_.help();
    return status_;
  }

 private:
  CLI::App& Add(const std::string& name, const std::string& about, const std::string& examples,
                std::function<int()> run) {
    return *app_.add_subcommand(name, about)
                ->footer("Examples:\n  " + examples)
                ->callback([this, run = std::move(run)] { status_ = run(); });
  }

  void AddSend() {
    CLI::App& send = WithSocket(Add("send", "Push one value, as from a shell script",
                                    "udfmetrics send counter backups\n"
                                    "  udfmetrics send gauge queue_depth 17 queue=orders\n"
                                    "  udfmetrics send distribution load_seconds 2.4 table=users",
                                    [this] { return Send(socket_, send_); }));
    send.add_option("kind", send_.kind, "counter, gauge, meter or distribution")->required();
    send.add_option("name", send_.name, "The metric's name")->required();
    send.add_option("value", send_.words,
                    "A number, 1 by default for a counter or meter; then any labels")
        ->type_name("[NUMBER] [LABEL=TEXT]");
    send.add_flag("--add", send_.add, "Add the value to a gauge, instead of setting it");
  }

  CLI::App& WithConfig(CLI::App& command) {
    command
        .add_option_function<std::string>(
            "-c,--config", [this](const std::string& file) { sources_.file = file; },
            "Configuration file; by default the one in FLINK_CONF_DIR or FLINK_HOME, if any")
        ->type_name("FILE");
    command.add_option("-D", sources_.defines, "Set one key, over the file and FLINK_PROPERTIES")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    command
        .add_option_function<std::string>(
            "--web.config.file",
            [this](const std::string& file) {
              sources_.defines.push_back("udfmetrics.web.config.file=" + file);
            },
            "Prometheus' web configuration, for TLS and passwords")
        ->type_name("FILE");
    return command;
  }

  CLI::App& WithSocket(CLI::App& command) {
    command.add_option("--socket", socket_, "The daemon's socket; UDFMETRICS_SOCKET sets it too")
        ->type_name("PATH")
        ->capture_default_str();
    return command;
  }

  CLI::App app_{"A metrics sidecar for Flink UDFs", "udfmetrics"};
  config::Sources sources_;
  std::string socket_ = wire::DefaultSocketPath();
  SendOptions send_;
  int status_ = 0;
};

}  // namespace
}  // namespace udfmetrics::cmd

int main(int argc, char** argv) {
  try {
    return udfmetrics::cmd::CommandLine().Run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "udfmetrics: " << error.what() << '\n';
    return 1;
  }
}
