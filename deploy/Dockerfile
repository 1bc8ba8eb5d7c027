# Build from the top of the repository: docker build -f deploy/Dockerfile -t millrace .
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -ldflags "-s -X millrace/cmd/internal/version.release=$VERSION" -o /out/bin/ ./cmd/... && \
    mkdir -m 700 /out/data && mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/ /
USER 65532:65532
ENV PATH=/bin HOME=/data MILLRACE_DATA=/data MILLRACE_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080 6342
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["nifictl", "status"]
ENTRYPOINT ["millrace"]
CMD ["run"]
