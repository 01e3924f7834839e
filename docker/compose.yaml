# A LiveKit server and a Floorcast worker on one machine. See docs/containers.md.
name: floorcast

services:
  livekit:
    image: livekit/livekit-server:v1.13.5
    restart: unless-stopped
    environment:
      LIVEKIT_KEYS: "${LIVEKIT_API_KEY:?choose a key}: ${LIVEKIT_API_SECRET:?choose a secret}"
      # With no STUN server listed, LiveKit would send clients to public ones.
      LIVEKIT_CONFIG: |
        port: 7880
        rtc:
          node_ip: ${ADDRESS:-127.0.0.1}
          use_external_ip: false
          enable_loopback_candidate: true
          tcp_port: 7881
          udp_port: 7882
          stun_servers: ["${ADDRESS:-127.0.0.1}:3478"]
    ports:
      - "${ADDRESS:-127.0.0.1}:7880:7880"
      - "${ADDRESS:-127.0.0.1}:7881:7881"
      - "${ADDRESS:-127.0.0.1}:7882:7882/udp"
      - "127.0.0.1:8081-8082:8081-8082"

  worker:
    image: floorcast:cpu
    build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
    # The server gives every client the same media address, so the worker shares its network.
    network_mode: service:livekit
    depends_on: [livekit]
    environment:
      LIVEKIT_URL: ws://127.0.0.1:7880
      LIVEKIT_API_KEY: ${LIVEKIT_API_KEY}
      LIVEKIT_API_SECRET: ${LIVEKIT_API_SECRET}
    init: true
    restart: unless-stopped
    # Longer than --drain-timeout. An idle worker stops at once.
    stop_grace_period: 3630s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
