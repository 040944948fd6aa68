udfmetrics_library(store udfmetrics::config udfmetrics::wire Boost::headers spdlog::spdlog PkgConfig::xxhash)
target_include_directories(udfmetrics_store SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
