udfmetrics_library(ingest udfmetrics::store Threads::Threads)
