FROM rust:1.95-bookworm AS build
WORKDIR /source
RUN apt-get update && apt-get install -y --no-install-recommends libsasl2-dev
COPY . .
RUN cargo build --release --locked --package restante

FROM debian:bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates libssl3 libsasl2-2 libsasl2-modules-gssapi-mit krb5-user tzdata \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o 65532 -g 65532 /var/lib/restante
COPY --from=build /source/target/release/restante /usr/local/bin/
USER 65532:65532
# A SQLite ledger and pipelines' checkpoints go to the working directory.
WORKDIR /var/lib/restante
VOLUME /var/lib/restante
EXPOSE 7878
ENTRYPOINT ["restante"]
CMD ["serve"]
