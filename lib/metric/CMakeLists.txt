udfmetrics_library(metric)
