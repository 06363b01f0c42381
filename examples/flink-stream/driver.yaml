# Runs a job's jar of your own on a Flink cluster inside one JVM. Change `files` to what your job reads.
#   cdcbench run smoke --source mariadb --pipeline debezium+examples/flink-stream/driver.yaml
name: my-flink-job
source: [mariadb, mysql]
max_delay: 3s

settings:
  jar: target/flink-stream.jar

env:
  # Without this variable, Flink's scripts enable the Security Manager, which Java 25 does not have.
  # With verification on, Java 25 fails to load Flink's client unless Hadoop is installed.
  FLINK_ENV_JAVA_OPTS: >-
    -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote
    --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED
    --add-opens=java.base/java.time=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED
  FLINK_LOG_DIR: "{{ state_dir }}"

start: |
  checkpoint=$(ls -t {{ state_dir }}/checkpoints/*/chk-*/_metadata 2> /dev/null | head -n 1)
  exec "$FLINK_HOME/bin/flink" run --target local ${checkpoint:+--fromSavepoint "$checkpoint"} \
    -Drest.bind-address=127.0.0.1 -Djobmanager.bind-host=127.0.0.1 -Dtaskmanager.bind-host=127.0.0.1 \
    -Dexecution.checkpointing.dir=file://{{ state_dir }}/checkpoints \
    -Dexecution.checkpointing.externalized-checkpoint-retention=RETAIN_ON_CANCELLATION \
    {{ settings.jar }} {{ state_dir }}/job.properties

files:
  job.properties: |
    properties.bootstrap.servers={{ kafka.bootstrap_servers }}
    properties.group.id={{ kafka.group_id }}
    topic-pattern={{ kafka.topic_pattern | replace('\\', '\\\\') }}
    value.format={{ kafka.format }}
    fenodes={{ doris.fenodes }}
    username={{ doris.user }}
    password=${CDCBENCH_DORIS_PASSWORD}
    table.create.properties.replication_num={{ doris.replicas }}
    flink.execution.checkpointing.interval=1s
