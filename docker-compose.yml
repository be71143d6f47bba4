services:
  nearplane:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 40s
    environment:
      NEARPLANE_API_KEY: ${NEARPLANE_API_KEY:?set NEARPLANE_API_KEY to a long random text}
      NEARPLANE_READ_KEY: ${NEARPLANE_READ_KEY:-}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - home:/data

volumes:
  home:
