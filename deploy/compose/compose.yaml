name: countersign

services:
  bot:
    build:
      context: ../..
      target: bot # or tools, for servers that start with npx or uvx
    env_file: .env
    environment:
      REDIS_URL: redis://redis:6379
    volumes:
      - ./config:/etc/countersign:ro
      - home:/data
    ports:
      - 127.0.0.1:8080:8080
    networks: [default, store]
    depends_on:
      redis: {condition: service_healthy}
    restart: unless-stopped
    # Running work gets 28 s to finish, and the last traces 2 s to leave.
    stop_grace_period: 40s
    init: true
    read_only: true
    tmpfs: ["/tmp:exec"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  redis:
    image: redis:8-alpine
    # An approval is on disk before its call starts, and nothing is ever evicted.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    # It has no password, so only the bot is on its network.
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

networks:
  store: {internal: true}

volumes:
  home:
  redis:
