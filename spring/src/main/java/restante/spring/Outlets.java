package restante.spring;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;

/**
 * The starter's producers, made when first needed. They connect as the consumer does, so a letter lands on the
 * cluster that its record came from, and the application's serializers, interceptors and transactions never touch it.
 */
final class Outlets implements AutoCloseable {
    /** The limit that counts is the topic's. The buffer is not allocated until it is used. */
    private static final int LARGEST_LETTER = 256 * 1024 * 1024;

    private final RestanteProperties properties;
    private final Map<Map<String, Object>, Outlet> open = new ConcurrentHashMap<>();

    Outlets(RestanteProperties properties) {
        this.properties = properties;
    }

    Outlet forLetters(Map<String, Object> consumer) {
        // A record may have fitted its own topic only because it was compressed. Gzip needs no native library.
        return outlet(consumer, Map.of(ProducerConfig.COMPRESSION_TYPE_CONFIG, "gzip",
                ProducerConfig.LINGER_MS_CONFIG, 0, ProducerConfig.BATCH_SIZE_CONFIG, 0,
                ProducerConfig.MAX_REQUEST_SIZE_CONFIG, LARGEST_LETTER,
                ProducerConfig.BUFFER_MEMORY_CONFIG, LARGEST_LETTER));
    }

    Outlet forReceipts(Map<String, Object> consumer) {
        return outlet(consumer, Map.of(ProducerConfig.LINGER_MS_CONFIG, 5));
    }

    private Outlet outlet(Map<String, Object> consumer, Map<String, Object> own) {
        Map<String, Object> config = new HashMap<>(consumer);
        config.keySet().removeIf(Outlets::isOnlyForConsumer);
        config.putAll(own);
        // A letter holds up the consumer's thread for these, so they lie far within max.poll.interval.ms.
        config.put(ProducerConfig.MAX_BLOCK_MS_CONFIG, 10_000);
        config.put(ProducerConfig.REQUEST_TIMEOUT_MS_CONFIG, 10_000);
        config.put(ProducerConfig.DELIVERY_TIMEOUT_MS_CONFIG, 30_000);
        config.putAll(properties.producer());
        config.put(ProducerConfig.ACKS_CONFIG, "all");
        return open.computeIfAbsent(config, key -> new Outlet(key, properties.createTopics()));
    }

    /** Names that Kafka does not know are kept, since plug-ins for TLS and SASL read them. */
    private static boolean isOnlyForConsumer(String name) {
        return name.startsWith("spring.") || name.equals(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG)
                || name.equals(ConsumerConfig.CLIENT_ID_CONFIG)
                || !ProducerConfig.configNames().contains(name) && ConsumerConfig.configNames().contains(name);
    }

    @Override
    public void close() {
        open.values().forEach(Outlet::close);
    }
}
