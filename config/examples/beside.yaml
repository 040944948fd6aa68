# Flink's config.yaml, which the daemon reads too. Flink keeps serving on its ports. The daemon
# takes the first port above them, 9251, and serves UDF metrics under short names.
taskmanager.numberOfTaskSlots: 2

metrics.reporter.prom.factory.class: org.apache.flink.metrics.prometheus.PrometheusReporterFactory
metrics.reporter.prom.port: "9249-9250"

# The plugin brings Java UDFs' metrics, and the job and task labels of Python UDFs' metrics.
metrics.reporter.udf.factory.class: io.udfmetrics.flink.UdfMetricsReporterFactory
