# A Doris with separated storage and compute, named `doris` and run by the Doris operator in the namespace `doris`.
# cdcbench runs inside the Kubernetes cluster, where the BEs' own addresses can be reached.
sources:
  - {engine: mariadb, address: "orders-1.staging:3306", user: cdcbench, password: "${SOURCE_PASSWORD}"}
  - {engine: mariadb, address: "orders-2.staging:3306", user: cdcbench, password: "${SOURCE_PASSWORD}"}
doris:
  frontends:
    - {query: "doris-fe.doris:9030", http: "doris-fe.doris:8030"}
  user: root
  password: ${DORIS_PASSWORD}
  frontend_commands:
    kill: kubectl -n doris delete pod "doris-fe-$INDEX" --grace-period=0 --force
    start: &ready kubectl -n doris wait --for=condition=Ready pod --all --timeout=10m
    # The operator removes an FE's pod but leaves it in the cluster, so the FEs above COUNT are dropped here.
    # The first FE votes; those added after it are observers.
    scale: |
      kubectl -n doris patch dorisdisaggregatedcluster doris --type merge -p "{\"spec\":{\"feSpec\":{\"replicas\":$COUNT}}}"
      sql() { MYSQL_PWD=$DORIS_PASSWORD mysql --host doris-fe.doris --port 9030 --user root --skip-column-names -e "$1"; }
      sql 'SHOW FRONTENDS' | cut -f 2,3 | while read -r host port; do
        pod=${host%%.*}
        if [ "${pod##*-}" -ge "$COUNT" ]; then sql "ALTER SYSTEM DROP OBSERVER '$host:$port'"; fi
      done
  backend_commands:
    kill: kubectl -n doris delete pod "${HOST%%.*}" --grace-period=0 --force
    start: *ready
    scale: >
      kubectl -n doris patch dorisdisaggregatedcluster doris --type json
      -p "[{\"op\":\"replace\",\"path\":\"/spec/computeGroups/0/replicas\",\"value\":$COUNT}]"
