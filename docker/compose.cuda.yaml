# Laid over compose.yaml, this runs the published models on one GPU.
services:
  worker:
    image: floorcast:cuda
    build: { target: cuda }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
