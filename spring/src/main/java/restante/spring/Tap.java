package restante.spring;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.kafka.support.serializer.SerializationUtils;
import org.springframework.util.function.SingletonSupplier;

/** Keeps the bytes and headers of one consumer's latest poll. Its deserializers and its first interceptor feed it. */
final class Tap {
    /** Set while a consumer is made, since Kafka makes deserializers and interceptors with no arguments. */
    static final ThreadLocal<Tap> BEING_FITTED = new ThreadLocal<>();

    private static final LogAccessor LOG = new LogAccessor(Tap.class);

    private final Subscription subscription;
    private final Map<String, Object> config;
    private final Supplier<Outlet> letters;
    private final Supplier<Outlet> receipts;
    private Arrivals arrivals = new Arrivals();
    private volatile Supplier<Map<TopicPartition, List<Consumed>>> latest = Map::of;
    private boolean isOrdinary = true;
    private int deserializers;

    Tap(Subscription subscription, Map<String, Object> config) {
        this.subscription = subscription;
        this.config = config;
        this.letters = SingletonSupplier.of(() -> subscription.shared().outlets().forLetters(config));
        this.receipts = SingletonSupplier.of(() -> subscription.shared().outlets().forReceipts(config));
    }

    Subscription subscription() {
        return subscription;
    }

    /** The consumer's properties, as the application gave them. */
    Map<String, Object> config() {
        return config;
    }

    Outlet outletForLetters() {
        return letters.get();
    }

    Outlet outletForReceipts() {
        return receipts.get();
    }

    void addDeserializer() {
        deserializers++;
    }

    boolean hasBothDeserializers() {
        return deserializers >= 2;
    }

    Arrivals arrivals() {
        return arrivals;
    }

    /** Most polls have no replay and no failure, so their records are joined to their bytes only on demand. */
    void polled(ConsumerRecords<Object, Object> records) {
        Arrivals arrived = arrivals;
        arrivals = new Arrivals();
        latest = SingletonSupplier.of(() -> join(records, arrived));
        isOrdinary = arrived.arePlain(records.count())
                || latest.get().values().stream().flatMap(List::stream).allMatch(Consumed::isOrdinary);
    }

    private Map<TopicPartition, List<Consumed>> join(ConsumerRecords<Object, Object> records, Arrivals arrived) {
        Map<TopicPartition, List<Consumed>> joined = new HashMap<>();
        for (TopicPartition partition : records.partitions()) {
            joined.put(partition, records.records(partition).stream()
                    .map(record -> complete(record, arrived.match(record.headers()))).toList());
        }
        return joined;
    }

    private Consumed complete(ConsumerRecord<Object, Object> record, Consumed consumed) {
        consumed.complete(record, subscription);
        if (subscription.handlesFailures() && record.key() == null && consumed.key() != null) {
            adopt(consumed, KafkaUtils.KEY_DESERIALIZER_EXCEPTION_HEADER);
        }
        if (subscription.handlesFailures() && record.value() == null && consumed.value() != null) {
            adopt(consumed, KafkaUtils.VALUE_DESERIALIZER_EXCEPTION_HEADER);
        }
        // With these headers the container fails the record before the gate can see it.
        if (consumed.isPassedOver() || subscription.isAsync() && consumed.undecodable() != null) {
            record.headers().remove(KafkaUtils.KEY_DESERIALIZER_EXCEPTION_HEADER);
            record.headers().remove(KafkaUtils.VALUE_DESERIALIZER_EXCEPTION_HEADER);
        }
        return consumed;
    }

    /** Takes over a failure that the application's own {@code ErrorHandlingDeserializer} has caught. */
    private static void adopt(Consumed consumed, String header) {
        if (consumed.undecodable() == null) {
            consumed.fail(SerializationUtils.getExceptionFromHeader(consumed.record(), header, LOG));
        }
    }

    /** Whether the latest poll has no replay, and nothing to keep from the listener. */
    boolean isOrdinary() {
        return isOrdinary;
    }

    /** By position, since an interceptor may have replaced the record. Null if the latest poll has none there. */
    Consumed find(ConsumerRecord<?, ?> record) {
        List<Consumed> ofPartition = latest.get().getOrDefault(Polls.partitionOf(record), List.of());
        int low = 0;
        int high = ofPartition.size();
        while (low < high) {
            int middle = (low + high) >>> 1;
            long offset = ofPartition.get(middle).record().offset();
            if (offset == record.offset()) {
                return ofPartition.get(middle);
            } else if (offset < record.offset()) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return null;
    }

    /** Those of these records that the latest poll has. */
    List<Consumed> findAll(List<ConsumerRecord<Object, Object>> records) {
        return records.stream().map(this::find).filter(Objects::nonNull).toList();
    }

    void close() {
        latest = Map::of;
    }
}
