package restante.spring;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaOperations;
import org.springframework.kafka.core.KafkaTemplate;

/** A producer of bytes that creates its topics. */
final class Outlet implements AutoCloseable {
    private final DefaultKafkaProducerFactory<byte[], byte[]> producers;
    private final KafkaTemplate<byte[], byte[]> template;
    private final TopicMaker topics;

    Outlet(Map<String, Object> config, boolean createsTopics) {
        producers = new DefaultKafkaProducerFactory<>(config, new ByteArraySerializer(), new ByteArraySerializer());
        producers.setPhysicalCloseTimeout(5);
        template = new KafkaTemplate<>(producers);
        // The default one logs the payload of a record that is refused.
        template.setProducerListener(null);
        topics = new TopicMaker(config, createsTopics);
    }

    KafkaOperations<byte[], byte[]> template() {
        return template;
    }

    /** Returns when the broker has the letter. Its key picks the partition if the topic lacks the one it names. */
    void write(String source, ProducerRecord<byte[], byte[]> letter) {
        send(source, letter).join();
    }

    /** A topic that is missing is made after the model of {@code source}, if that is not null. */
    CompletableFuture<?> send(String source, ProducerRecord<byte[], byte[]> record) {
        String topic = record.topic();
        topics.ensure(topic, source);
        CompletableFuture<?> sent;
        try {
            boolean fits = record.partition() == null || record.partition() < template.partitionsFor(topic).size();
            sent = template.send(
                    fits ? record : new ProducerRecord<>(topic, null, record.key(), record.value(), record.headers()));
        } catch (RuntimeException e) {
            sent = CompletableFuture.failedFuture(e);
        }
        return sent.whenComplete((result, failure) -> {
            if (failure != null && Causes.find(failure, RecordTooLargeException.class).isEmpty()) {
                topics.doubt(topic);
            }
        });
    }

    @Override
    public void close() {
        producers.destroy();
    }
}
