#!/bin/bash
# Runs the three example jobs on a small local Flink with the sidecar, and prints their metrics.
# `make demo-flink` builds what this needs. It listens on free loopback ports.
set -euo pipefail
set -m # each server gets a process group, so that its children end with it

cd "$(dirname "$0")/../.."
python=$(realpath "${FLINK_VENV:-.venv-flink}")/bin/python
free_port() {
  "$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}
port=$(free_port)
rest_port=$(free_port)
work=$(mktemp -d)
servers=()

finish() {
  local status=$?
  for server in "${servers[@]}"; do kill -KILL -- "-$server" 2>/dev/null || true; done
  [ "$status" = 0 ] || tail -n 20 "$work"/*.out >&2
  rm -rf "$work"
}
trap finish EXIT

start() {
  "${@:2}" </dev/null >"$work/$1.out" 2>&1 &
  servers+=($!)
  disown
}

FLINK_HOME=$("$python" -c 'import pyflink; print(pyflink.__path__[0])')
export FLINK_HOME FLINK_CONF_DIR=$work/conf FLINK_PLUGINS_DIR=$work/plugins
export FLINK_LOG_DIR=$work FLINK_PID_DIR=$work UDFMETRICS_SOCKET=$work/udfmetrics.sock

# The set-up: the jar in plugins/, the factory in config.yaml, and the daemon.
install -D build/udfmetrics-flink.jar "$FLINK_PLUGINS_DIR/udfmetrics/udfmetrics-flink.jar"
cp -r "$FLINK_HOME/conf" "$FLINK_CONF_DIR"
cat >>"$FLINK_CONF_DIR/config.yaml" <<EOF
metrics.reporter.prom.factory.class: io.udfmetrics.flink.UdfMetricsReporterFactory
metrics.reporter.prom.port: $port
metrics.reporter.prom.host: 127.0.0.1
taskmanager.numberOfTaskSlots: 2
jobmanager.rpc.port: $(free_port)
rest.bind-address: localhost
rest.port: $rest_port
io.tmp.dirs: $work
env.java.opts.client: -Djava.io.tmpdir=$work
python.executable: $python
python.client.executable: $python
EOF
start daemon build/udfmetrics serve

echo "Starting Flink"
start jobmanager "$FLINK_HOME/bin/jobmanager.sh" start-foreground
start taskmanager "$FLINK_HOME/bin/taskmanager.sh" start-foreground
javac -proc:none -cp "$FLINK_HOME/lib/*" -d "$work/classes" examples/flink/ParseValue.java
jar --create --file "$work/parse.jar" --main-class ParseValue -C "$work/classes" .
until curl -sf "http://localhost:$rest_port/overview" | grep -q '"taskmanagers":1'; do
  for server in "${servers[@]}"; do kill -0 "$server"; done
  sleep 1
done

# Waits for a job to end, then prints the series of its group without the longer labels.
show() {
  while curl -sf "http://localhost:$rest_port/overview" | grep -q '"jobs-running":[1-9]'; do
    sleep 1
  done
  curl -sSf "http://127.0.0.1:$port/metrics" | grep "^flink_taskmanager_job_task_operator_$1_" |
    sed -E 's/\b(host|job_id|operator_[a-z]+|task_[a-z_]+|tm_id)="[^"]*",?//g; s/,}/}/'
}

echo "PyFlink Table API:"
"$FLINK_HOME/bin/flink" run -py examples/flink/table_job.py >"$work/job.out" 2>&1
show collatz
echo "PyFlink DataStream API:"
"$FLINK_HOME/bin/flink" run -py examples/flink/datastream_job.py >"$work/job.out" 2>&1
show orders
echo "Java:"
"$FLINK_HOME/bin/flink" run "$work/parse.jar" >"$work/job.out" 2>&1
show deltastream_udf
