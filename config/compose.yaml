# docker compose -f config/compose.yaml up                    one cache at :8080, in front of nginx
# docker compose -f config/compose.yaml --profile fleet up    also three nodes behind a balancer at :8090
# With FORECACHE_ADMIN__TOKEN set, /stats is at 127.0.0.1:8081, and the fleet's at 127.0.0.1:8091.
name: forecache

x-forecache: &forecache
  build: ..
  restart: unless-stopped
  stop_grace_period: 30s # above limits.stop_timeout
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-settings: &settings
  FORECACHE_ORIGIN: http://origin
  FORECACHE_ADMIN__TOKEN: ${FORECACHE_ADMIN__TOKEN:-}

x-node: &node
  <<: *forecache
  profiles: [fleet]
  depends_on: [origin, valkey]
  networks: [default, balanced, fleet]
  environment:
    <<: *settings
    FORECACHE_FLEET__URL: valkey://valkey:6379
    FORECACHE_TRUSTED_PROXIES: 172.30.80.2/32 # the balancer alone

services:
  origin:
    image: nginx:stable-alpine
    restart: unless-stopped
    # volumes: [/path/to/your/site:/usr/share/nginx/html:ro]

  forecache:
    <<: *forecache
    depends_on: [origin]
    environment: *settings
    ports: ["8080:8080", "127.0.0.1:8081:8081"]
    volumes: [state:/var/lib/forecache]

  valkey:
    image: valkey/valkey:8-alpine
    profiles: [fleet]
    restart: unless-stopped
    command: [valkey-server, --save, "", --maxmemory, 768mb, --maxmemory-policy, volatile-lru]
    networks: [fleet]

  node1:
    <<: *node
    hostname: node1
    ports: ["127.0.0.1:8091:8081"]
    volumes: [node1:/var/lib/forecache]

  node2:
    <<: *node
    hostname: node2
    volumes: [node2:/var/lib/forecache]

  node3:
    <<: *node
    hostname: node3
    volumes: [node3:/var/lib/forecache]

  balancer:
    image: nginx:stable-alpine
    profiles: [fleet]
    restart: unless-stopped
    depends_on: [node1, node2, node3]
    ports: ["8090:80"]
    volumes: [./balancer.conf:/etc/nginx/conf.d/default.conf:ro]
    networks:
      balanced:
        ipv4_address: 172.30.80.2

networks:
  balanced:
    ipam:
      config:
        - subnet: 172.30.80.0/24
          ip_range: 172.30.80.128/25
  fleet:
    internal: true # Valkey has no password here, so only the nodes may reach it

volumes:
  state:
  node1:
  node2:
  node3:
