# The daemon's own file. Offers its series to JMX clients: jconsole localhost:8789
metrics.reporter.jmx.factory.class: org.apache.flink.metrics.jmx.JMXReporterFactory
metrics.reporter.jmx.port: 8789
