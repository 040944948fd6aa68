udfmetrics_library(expose udfmetrics::config udfmetrics::store Boost::headers
                   prometheus-cpp::core PkgConfig::isal)
