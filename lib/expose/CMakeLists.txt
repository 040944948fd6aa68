udfmetrics_library(expose udfmetrics::store prometheus-cpp::core PkgConfig::isal)
