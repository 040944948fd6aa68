package io.udfmetrics.flink;

import org.apache.flink.metrics.Metric;

/** A metric under one name in one group. Flink registers some metrics several times. */
record Registration(Metric metric, String name, Scope scope) {}
