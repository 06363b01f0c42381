name: careless-job
max_delay: 3s
settings: {jar: careless.jar}
env:
  BROKERS: "{{ kafka.bootstrap_servers }}"
  DORIS_DATABASE: "{{ doris.database }}"
  DORIS_USER: "{{ doris.user }}"
  FENODES: "{{ doris.fenodes }}"
  FLINK_ENV_JAVA_OPTS: >-
    -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote
    --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED
  FLINK_LOG_DIR: "{{ state_dir }}"
start: >-
  exec "$FLINK_HOME/bin/flink" run --target local -Drestart-strategy.type=none -Drest.bind-address=127.0.0.1
  -Djobmanager.bind-host=127.0.0.1 -Dtaskmanager.bind-host=127.0.0.1 {{ settings.jar }}
