udfmetrics_library(wire udfmetrics::metric)
