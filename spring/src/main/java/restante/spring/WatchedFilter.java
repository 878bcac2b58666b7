package restante.spring;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.adapter.AbstractFilteringMessageListener;
import org.springframework.kafka.listener.adapter.FilteringBatchMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.FilteringMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;

/** The application's own filter, with a note of what it drops: a receipt must not call that handled. */
final class WatchedFilter implements RecordFilterStrategy<Object, Object> {
    /** The records of the call on this thread, while anyone wants to know. */
    private static final ThreadLocal<List<Consumed>> WATCHED = new ThreadLocal<>();

    private final RecordFilterStrategy<Object, Object> own;

    private WatchedFilter(RecordFilterStrategy<Object, Object> own) {
        this.own = own;
    }

    @SuppressWarnings("unchecked")
    static void install(MessageListenerContainer container) {
        Object listener = container.getContainerProperties().getMessageListener();
        if (listener instanceof AbstractFilteringMessageListener<?, ?, ?> filtering) {
            WatchedFilter filter = new WatchedFilter(Fields.read(filtering, "recordFilterStrategy"));
            boolean acknowledges = Fields.read(filtering, "ackDiscarded");
            Object method = filtering.getDelegate();
            container.setupMessageListener(method instanceof BatchMessageListener
                    ? new FilteringBatchMessageListenerAdapter<>(
                            (BatchMessageListener<Object, Object>) method, filter, acknowledges)
                    : new FilteringMessageListenerAdapter<>(
                            (MessageListener<Object, Object>) method, filter, acknowledges));
        }
    }

    /** Runs a call of the listener, and marks those of its records that the filter drops. */
    static void during(List<Consumed> records, Runnable call) {
        WATCHED.set(records);
        try {
            call.run();
        } finally {
            WATCHED.remove();
        }
    }

    @Override
    public boolean filter(ConsumerRecord<Object, Object> record) {
        boolean isDropped = own.filter(record);
        note(isDropped ? List.of() : List.of(record));
        return isDropped;
    }

    @Override
    public List<ConsumerRecord<Object, Object>> filterBatch(List<ConsumerRecord<Object, Object>> records) {
        List<ConsumerRecord<Object, Object>> kept = own.filterBatch(records);
        note(kept);
        return kept;
    }

    @Override
    public boolean ignoreEmptyBatch() {
        return own.ignoreEmptyBatch();
    }

    private static void note(List<ConsumerRecord<Object, Object>> kept) {
        List<Consumed> watched = WATCHED.get();
        if (watched != null) {
            Set<Position> positions = kept.stream().map(Position::of).collect(Collectors.toSet());
            watched.forEach(consumed -> consumed.setFiltered(!positions.contains(Position.of(consumed.record()))));
        }
    }
}
