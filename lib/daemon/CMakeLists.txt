udfmetrics_library(daemon udfmetrics::ingest udfmetrics::http udfmetrics::diagnose)
