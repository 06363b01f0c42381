# Servers from a docker compose project in this folder, with services `mariadb`, `fe1`, `be1`, `be2` and so on.
disposable: true
sources:
  - engine: mariadb
    address: 127.0.0.1:3306
    user: root
    password: ${MARIADB_PASSWORD}
    commands:
      kill: docker compose kill mariadb
      stop: docker compose stop mariadb
      start: docker compose start mariadb
doris:
  frontends:
    - {query: "127.0.0.1:9030", http: "127.0.0.1:8030"}
  user: root
  password: ${DORIS_PASSWORD}
  # The FE redirects loads to addresses inside the compose network.
  reach:
    "172.20.80.11:8040": 127.0.0.1:8041
    "172.20.80.12:8040": 127.0.0.1:8042
  frontend_commands:
    kill: docker compose kill "fe$NUMBER"
    start: docker compose start "fe$NUMBER"
  backend_commands:
    kill: docker compose kill "be$NUMBER"
    stop: docker compose stop "be$NUMBER"
    start: docker compose start "be$NUMBER"
    pause: docker compose pause "be$NUMBER"
    resume: docker compose unpause "be$NUMBER" || true
