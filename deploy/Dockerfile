# From the root of the repository: docker build -f deploy/Dockerfile -t driftgate .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /image/usr/bin/driftgate ./cmd/driftgate
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && echo 'driftgate:x:65532:65532::/var/lib/driftgate:' >/image/etc/passwd \
 && install -d -m 1777 /image/tmp \
 && install -d -o 65532 -g 65532 /image/var/lib/driftgate

FROM scratch
COPY --from=build /image /
USER 65532:65532
WORKDIR /var/lib/driftgate
ENV PATH=/usr/bin DRIFTGATE_CONFIG=/etc/driftgate/driftgate.yaml
EXPOSE 9480
ENTRYPOINT ["driftgate"]
CMD ["run"]
