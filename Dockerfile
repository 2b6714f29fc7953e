# docker build -t countersign .                        the bot alone
# docker build -t countersign:tools --target tools .   with Node and uv, for stdio servers

FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o bin/countersign ./cmd/countersign

# Debian, since many Python and Node packages have no build for Alpine's C library.
FROM node:24-trixie-slim AS tools
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git python3 python3-pip wget \
 && pip install --no-cache-dir --break-system-packages uv \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --user-group --home-dir /data --no-create-home countersign \
 && install -d -o 65532 -g 65532 -m 700 /data
COPY --from=build /src/bin/countersign /usr/local/bin/
USER 65532:65532
ENV HOME=/data COUNTERSIGN_DATA_DIR=/data COUNTERSIGN_LISTEN=0.0.0.0:8080
WORKDIR /etc/countersign
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["countersign"]
CMD ["serve"]

# Not "scratch": a stdio server's watchdog needs /bin/sh, and HTTPS needs root certificates.
FROM alpine:3.23 AS bot
RUN adduser -D -H -u 65532 -h /data countersign && install -d -o 65532 -g 65532 -m 700 /data
COPY --from=build /src/bin/countersign /usr/local/bin/
USER 65532:65532
ENV HOME=/data COUNTERSIGN_DATA_DIR=/data COUNTERSIGN_LISTEN=0.0.0.0:8080
WORKDIR /etc/countersign
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["countersign"]
CMD ["serve"]
