package restante.spring;

import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** Not for applications: it is public because Kafka makes it by name. Tells the tap what a poll has returned. */
public final class TapInterceptor implements ConsumerInterceptor<Object, Object> {
    private final Tap tap = Tap.BEING_FITTED.get();

    @Override
    public ConsumerRecords<Object, Object> onConsume(ConsumerRecords<Object, Object> records) {
        if (!records.isEmpty()) {
            tap.polled(records);
        }
        return records;
    }

    @Override
    public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
    }

    @Override
    public void configure(Map<String, ?> config) {
    }

    @Override
    public void close() {
        tap.close();
    }
}
