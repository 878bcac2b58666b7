# shellcheck shell=bash
# Installs RabbitMQ and Valkey in the cache. Each test that needs one starts its own.

QUEUE_SERVERS=(rabbitmq-server=4.2.5 valkey-server=9.1.0)
QUEUE_FOLDER=$CACHE/queues-$(digest <<<"${QUEUE_SERVERS[*]}")

# RabbitMQ cannot be moved, so it is installed beside the folder that says that it is whole.
install_queue_servers() {
  has micromamba || die 'install micromamba and try again'
  say 'Installing RabbitMQ and Valkey'
  rm -rf "$QUEUE_FOLDER.env"
  quietly micromamba create --yes --prefix "$QUEUE_FOLDER.env" --channel conda-forge "${QUEUE_SERVERS[@]}"
}

prepare_queues() { cached "$QUEUE_FOLDER" install_queue_servers; }
