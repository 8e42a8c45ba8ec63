# docker build -t webhook .
# docs/deploying.md says how to run it.
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package webhook-cli

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin webhook \
    && install --directory --owner webhook --group webhook --mode 700 /var/lib/webhook
COPY --from=build /source/target/release/webhook /usr/local/bin/webhook

# Kubernetes's runAsNonRoot can check only a number.
USER 10001:10001
WORKDIR /var/lib/webhook
ENV WEBHOOK_LISTEN=0.0.0.0:8080 WEBHOOK_ADMIN_LISTEN=0.0.0.0:8081
EXPOSE 8080 8081
ENTRYPOINT ["webhook"]
CMD ["serve"]
