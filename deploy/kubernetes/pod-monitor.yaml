# For the Prometheus Operator. Add the labels that your Prometheus' podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: udfmetrics
spec:
  selector:
    matchLabels:
      udfmetrics: sidecar
  podMetricsEndpoints:
    - port: udfmetrics
      # Below udfmetrics.shutdown.grace, so that a pod's last values are scraped.
      interval: 15s
      relabelings:
        # The job that the alerts and the dashboard expect.
        - {action: replace, targetLabel: job, replacement: udfmetrics}
