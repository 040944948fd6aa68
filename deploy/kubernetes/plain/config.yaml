# Flink and the daemon both read this variable.
apiVersion: v1
kind: ConfigMap
metadata:
  name: flink
data:
  FLINK_PROPERTIES: |
    jobmanager.rpc.address: flink-jobmanager
    jobmanager.memory.process.size: 2048m
    taskmanager.memory.process.size: 2048m
    taskmanager.numberOfTaskSlots: 2
    metrics.reporter.prom.factory.class: io.udfmetrics.flink.UdfMetricsReporterFactory
    metrics.reporter.prom.port: 9249
