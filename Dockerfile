FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home berth
COPY --from=build /out/bin/berth /usr/local/bin/berth
USER 10001
WORKDIR /etc/berth
ENV BERTH_LISTEN=0.0.0.0:8080 BERTH_LOG_FORMAT=json
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=30s CMD ["curl", "-fsS", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["berth"]
CMD ["serve"]
