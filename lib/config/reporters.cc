#include "config/reporters.h"

#include <algorithm>
#include <array>
#include <set>

#include "config/section.h"
#include "config/values.h"

namespace udfmetrics::config {
namespace {

enum class Factory : uint8_t { kPlugin, kPrometheus, kInflux, kJmx, kOther, kNone };
constexpr std::array<std::string_view, 4> kFactories = {
    "io.udfmetrics.flink.UdfMetricsReporterFactory",
    "org.apache.flink.metrics.prometheus.PrometheusReporterFactory",
    "org.apache.flink.metrics.influxdb.InfluxdbReporterFactory",
    "org.apache.flink.metrics.jmx.JMXReporterFactory"};
constexpr uint16_t kFlinkDefaultPort = 9249;
constexpr size_t kMostInfluxReporters = 16;
constexpr std::string_view kListenerName = "prom";

// Flink's keys that any block may have, whether or not they mean something to its reporter.
Strings CommonKeys() { return {"factory.class", "class", "interval", "scope.delimiter"}; }

const Property* FactoryProperty(const Section& block, Layer highest) {
  const Property* factory = block.Find("factory.class", highest);
  return factory != nullptr ? factory : block.Find("class", highest);
}

Factory FactoryOf(const Property* property) {
  if (property == nullptr) return Factory::kNone;
  const std::string name = Read(*property, PlainText);
  const std::string factory = name.ends_with("Factory") ? name : name + "Factory";
  const std::string nearest = Nearest(factory, Strings(kFactories.begin(), kFactories.end()));
  const auto found =
      static_cast<Factory>(std::ranges::find(kFactories, nearest) - kFactories.begin());
  if (factory == nearest) return found;
  const bool misspelt = std::min(Distance(name, nearest), Distance(factory, nearest)) <= 3 ||
                        nearest.ends_with("." + factory);
  if ((misspelt && !property->flinks) || Lower(name).find("udfmetrics") != std::string::npos) {
    throw property->Fault("unknown class " + Quote(name) + "; did you mean " +
                          (misspelt ? nearest : std::string(kFactories[0])) + "?");
  }
  return Factory::kOther;
}

// The names in `metrics.reporters`, as of layer `highest`. Empty allows every block.
Strings AllowedNames(const Properties& properties, Layer highest) {
  const Property* last = nullptr;
  for (const Property& property : properties) {
    if (property.key == "metrics.reporters" && property.layer <= highest) last = &property;
  }
  return last == nullptr || last->shape == Shape::kNothing ? Strings() : Read(*last, NameList);
}

bool Allows(const Strings& allowed, const Section& block) {
  return allowed.empty() || std::ranges::count(allowed, block.name) > 0;
}

class Reporters {
 public:
  Reporters(const Properties& properties, char delimiter, Loaded& loaded)
      : properties_(properties),
        delimiter_(delimiter),
        loaded_(loaded),
        blocks_(NamedSections(properties, kReporterPrefix)),
        allowed_(AllowedNames(properties, Layer::kCommandLine)),
        allowed_in_flink_(AllowedNames(properties, Layer::kEnvironment)) {}

  bool ReadAll() {
    for (Section& block : blocks_) {
      DropFlinksOutput(block);
      Classify(block);
    }
    ReadListener();
    for (const Section* block : influx_) ReadInflux(*block);
    if (jmx_ != nullptr) ReadJmx(*jmx_);
    return !flinks_.empty();
  }

 private:
  // An InfluxDB or JMX block of the daemon takes nothing from Flink's block of the same name.
  static void DropFlinksOutput(Section& block) {
    const auto is_output = [&](bool flinks) {
      return std::ranges::any_of(block.members, [&](const Section::Member& member) {
        if (member.property->flinks != flinks) return false;
        if (member.name != "factory.class" && member.name != "class") return false;
        const Factory factory = FactoryOf(member.property);
        return factory == Factory::kInflux || factory == Factory::kJmx;
      });
    };
    if (is_output(false) && is_output(true)) {
      std::erase_if(block.members, [](const auto& member) { return member.property->flinks; });
    }
  }

  void Classify(const Section& block) {
    if (block.name == kListenerName) prom_ = &block;
    const Property* property = FactoryProperty(block, Layer::kCommandLine);
    const Factory factory = FactoryOf(property);
    // Flink does not see our command line.
    const Property* shared = FactoryProperty(block, Layer::kEnvironment);
    if (shared != nullptr && shared->flinks && FactoryOf(shared) == Factory::kPrometheus) {
      if (Allows(allowed_in_flink_, block)) flinks_.push_back(&block);
      return;
    }
    const Property& first = *block.members.front().property;
    if (!Allows(allowed_, block)) {
      const bool own = !first.flinks && (&block != prom_ || first.layer != Layer::kCommandLine);
      if (own || factory == Factory::kPlugin) Skip(block, "metrics.reporters omits it");
    } else if (factory == Factory::kNone) {
      if (&block == prom_) {
        prom_is_bare_ = true;
      } else if (!first.flinks) {
        throw first.Fault("this reporter has no " + block.prefix + "factory.class; add one");
      }
    } else if (factory == Factory::kPlugin) {
      Claim(listener_, block, *property, "Prometheus listener");
      loaded_.settings.expects_plugin = shared != nullptr && shared->flinks;
    } else if (property->flinks) {
      return;
    } else if (factory == Factory::kPrometheus) {
      Claim(listener_, block, *property, "Prometheus listener");
    } else if (factory == Factory::kOther) {
      Skip(block, "the daemon has only Prometheus, InfluxDB and JMX reporters");
    } else {
      if (&block == prom_) prom_ = nullptr;
      if (factory == Factory::kInflux) influx_.push_back(&block);
      if (influx_.size() > kMostInfluxReporters) {
        throw property->Fault("more than 16 InfluxDB reporters");
      }
      if (factory == Factory::kJmx) Claim(jmx_, block, *property, "JMX bridge");
    }
  }

  void Skip(const Section& block, const std::string& reason) {
    loaded_.notes.push_back("reporter " + Quote(block.name) + " is not used: " + reason);
  }

  static void Claim(const Section*& slot, const Section& block, const Property& factory,
                    const std::string& what) {
    if (slot != nullptr) {
      throw factory.Fault("the daemon has one " + what + ", and reporter " + Quote(slot->name) +
                          " already sets it up; remove one, or choose with metrics.reporters");
    }
    slot = &block;
  }

  void ListFactory(const Section& block) {
    if (const Property* property = FactoryProperty(block, Layer::kCommandLine)) {
      const auto index = static_cast<size_t>(FactoryOf(property));
      loaded_.effective.push_back(
          {block.prefix + "factory.class", std::string(kFactories.at(index)), property->origin});
    }
  }

  // The daemon's block; else what it inherits from Flink's. Under the name `prom`, the command
  // line always reaches the listener, and so does a block that names no factory.
  Section ListenerSection(const Keys& keys) const {
    const Section* base = listener_ != nullptr || flinks_.empty() ? listener_ : flinks_.front();
    Section section{std::string(kListenerName), std::string(kReporterPrefix) + "prom."};
    if (base != nullptr) section = *base;
    if (base != listener_) {
      std::erase_if(section.members, [&](const Section::Member& member) {
        return member.property->flinks && (member.name == "host" || member.name == "port" ||
                                           FindKey(keys, member.name) == nullptr);
      });
    }
    if (prom_ == nullptr || prom_ == base) return section;
    for (const auto& member : prom_->members) {
      const Property& property = *member.property;
      const bool spare = base == nullptr && FindKey(keys, member.name) != nullptr;
      if (property.layer == Layer::kCommandLine || (prom_is_bare_ && (!property.flinks || spare))) {
        section.members.push_back(member);
      }
    }
    std::ranges::sort(section.members, std::less(), &Section::Member::property);
    return section;
  }

  // Drops Flink's ports from `wanted`; if none is left, takes the first above them.
  std::vector<uint16_t> PortsBesideFlink(std::vector<uint16_t> wanted) const {
    std::set<uint16_t> taken = {kFlinkDefaultPort};  // Flink 2.1.0 ignores an unquoted port
    for (const Section* block : flinks_) {
      const Property* port = block->Find("port", Layer::kEnvironment);
      if (port == nullptr || !port->flinks) continue;
      const auto ports = Read(*port, PortList);
      taken.insert(ports.begin(), ports.end());
    }
    std::erase_if(wanted, [&](uint16_t port) { return port != 0 && taken.contains(port); });
    if (!wanted.empty()) return wanted;
    if (*taken.rbegin() == UINT16_MAX) {
      throw Error("Flink's Prometheus reporter may use port 65535, so none is left above it; " +
                  std::string("choose one with -Dmetrics.reporter.prom.port=PORT"));
    }
    return {static_cast<uint16_t>(*taken.rbegin() + 1)};
  }

  void ReadListener() {
    Prometheus& prometheus = loaded_.settings.prometheus;
    const Keys keys = PrometheusKeys(prometheus, delimiter_);
    Section section = ListenerSection(keys);
    prometheus.name = section.name;
    std::map<std::string, std::string> implied;
    const Property* port = section.Find("port");
    if (!flinks_.empty() && (port == nullptr || port->layer != Layer::kCommandLine)) {
      const auto wanted = port == nullptr ? prometheus.ports : Read(*port, PortList);
      prometheus.ports = PortsBesideFlink(wanted);
      if (prometheus.ports != wanted) {
        section.Remove("port");
        implied["port"] = "beside Flink";
      }
    }
    if (listener_ != nullptr) ListFactory(*listener_);
    section.Apply(keys, loaded_.effective, CommonKeys(), implied);
    if (!flinks_.empty()) {
      loaded_.notes.push_back("running beside Flink on port " + ShowPorts(prometheus.ports) +
                              ", because reporter " + Quote(flinks_.front()->name) +
                              " is Flink's own; to serve all metrics on its port, change its " +
                              "factory.class to " + std::string(kFactories[0]));
    }
  }

  void ReadInflux(const Section& block) {
    Influx& influx = loaded_.settings.influx.emplace_back();
    influx.name = block.name;
    ListFactory(block);
    block.Apply(InfluxKeys(influx, delimiter_), loaded_.effective, CommonKeys());
    const auto require = [&](const std::string& field, const std::string& key) {
      if (!field.empty()) return;
      throw FactoryProperty(block, Layer::kCommandLine)
          ->Fault(block.prefix + key + " is missing; InfluxDB 1.x needs host and db, and 2.x " +
                  "needs host, token, org and bucket");
    };
    require(influx.host, "host");
    if (influx.token.empty() && influx.org.empty() && influx.bucket.empty()) {
      require(influx.db, "db");
      if (!influx.password.empty() && influx.username.empty()) {
        throw block.Find("password")->Fault("needs " + block.prefix + "username");
      }
      return;
    }
    require(influx.token, "token");
    require(influx.org, "org");
    require(influx.bucket, "bucket");
  }

  void ReadJmx(Section block) {
    Jmx& jmx = loaded_.settings.jmx.emplace();
    jmx.name = block.name;
    const Property* own = block.Find("port");
    const Property* server = nullptr;
    for (const Property& property : properties_) {
      if (property.key == "jmx.server.port" && !property.flinks) server = &property;
    }
    if (server != nullptr && (own == nullptr || own->layer <= server->layer)) {
      block.members.push_back({"port", server});
    }
    ListFactory(block);
    block.Apply(JmxKeys(jmx, delimiter_), loaded_.effective, CommonKeys());
  }

  const Properties& properties_;
  char delimiter_;
  Loaded& loaded_;
  std::vector<Section> blocks_;
  Strings allowed_;
  Strings allowed_in_flink_;
  const Section* listener_ = nullptr;
  const Section* prom_ = nullptr;
  bool prom_is_bare_ = false;
  std::vector<const Section*> flinks_;  // Prometheus reporters that Flink runs
  std::vector<const Section*> influx_;
  const Section* jmx_ = nullptr;
};

}  // namespace

bool ReadReporters(const Properties& properties, char delimiter, Loaded& loaded) {
  return Reporters(properties, delimiter, loaded).ReadAll();
}

}  // namespace udfmetrics::config
