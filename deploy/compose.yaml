# A monitor, a collector and Prometheus on one host with NVIDIA's container toolkit. docs/deploy.md says how to start.
name: warptape

x-warptape: &warptape
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  monitor:
    <<: *warptape
    command: [monitor, --output, /var/lib/warptape-monitor, --listen, "0.0.0.0:9847"]
    # To name the processes on the GPUs, and to read the watched ones' rings.
    user: "0"
    pid: host
    uts: host
    cap_add: [DAC_READ_SEARCH, SYS_PTRACE]
    volumes: ["monitor:/var/lib/warptape-monitor"]
    ports: ["127.0.0.1:9847:9847"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu, utility]}]

  collector:
    <<: *warptape
    command: [serve, /data, --listen, "0.0.0.0:8470"]
    volumes: ["collector:/data"]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:8470:8470"]
    ulimits: {nofile: 65536}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

volumes:
  monitor:
  collector:
  prometheus:
