# Flink's config.yaml, which the daemon reads too. Serves only the group deltastream_udf and the
# groups inside it, under DeltaStream's names: its counter myCounter is deltastream_udf_myCounter.
taskmanager.numberOfTaskSlots: 2

metrics.reporter.prom.factory.class: io.udfmetrics.flink.UdfMetricsReporterFactory
# [.] is a literal dot; a bare dot would match any character.
metrics.reporter.prom.filter.includes: "*[.]deltastream_udf;*[.]deltastream_udf[.]*"

udfmetrics.naming: short
