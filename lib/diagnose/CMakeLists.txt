udfmetrics_library(diagnose udfmetrics::view fmt::fmt)
target_include_directories(udfmetrics_diagnose SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
