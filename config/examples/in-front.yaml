# Flink's config.yaml, which the daemon reads too. The daemon takes the place of Flink's Prometheus
# reporter: same port, same names. Only factory.class has changed.
taskmanager.numberOfTaskSlots: 2

metrics.reporter.prom.factory.class: io.udfmetrics.flink.UdfMetricsReporterFactory
metrics.reporter.prom.port: "9249"
