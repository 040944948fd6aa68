target_compile_definitions(config_test PRIVATE UDFMETRICS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
