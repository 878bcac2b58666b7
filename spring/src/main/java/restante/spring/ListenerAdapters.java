package restante.spring;

import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.springframework.kafka.listener.AcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.BatchAcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ConsumerSeekAware;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.adapter.AbstractDelegatingMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.MessagingMessageListenerAdapter;
import org.springframework.kafka.support.Acknowledgment;

/** Puts the gate in front of each shape of listener. */
final class ListenerAdapters {
    private ListenerAdapters() {
    }

    /** The adapter of the {@code @KafkaListener} method, or null if this is another kind of listener. */
    static MessagingMessageListenerAdapter<?, ?> methodBehind(Object listener) {
        if (listener instanceof MessagingMessageListenerAdapter<?, ?> method) {
            return method;
        }
        boolean takesAll = listener instanceof AcknowledgingConsumerAwareMessageListener
                || listener instanceof BatchAcknowledgingConsumerAwareMessageListener;
        return takesAll && listener instanceof DelegatingMessageListener<?> outer
                ? methodBehind(outer.getDelegate()) : null;
    }

    @SuppressWarnings("unchecked")
    static Object wrap(Object listener, Gate gate) {
        return listener instanceof BatchMessageListener
                ? new Batch((BatchMessageListener<Object, Object>) listener, gate)
                : new Single((MessageListener<Object, Object>) listener, gate);
    }

    /** Passes on the two callbacks that Spring's base class leaves out. */
    private abstract static class Base<T> extends AbstractDelegatingMessageListenerAdapter<T> {
        protected final Gate gate;

        Base(T listener, Gate gate) {
            super(listener);
            this.gate = gate;
        }

        @Override
        public void onFirstPoll() {
            if (delegate instanceof ConsumerSeekAware listener) {
                listener.onFirstPoll();
            }
        }

        @Override
        public void unregisterSeekCallback() {
            if (delegate instanceof ConsumerSeekAware listener) {
                listener.unregisterSeekCallback();
            }
        }
    }

    private static final class Single extends Base<MessageListener<Object, Object>>
            implements AcknowledgingConsumerAwareMessageListener<Object, Object> {
        Single(MessageListener<Object, Object> listener, Gate gate) {
            super(listener, gate);
        }

        @Override
        public void onMessage(ConsumerRecord<Object, Object> record, Acknowledgment given, Consumer<?, ?> consumer) {
            gate.deliver(List.of(record), given, consumer,
                    (records, acknowledgment) -> delegate.onMessage(records.get(0), acknowledgment, consumer));
        }
    }

    private static final class Batch extends Base<BatchMessageListener<Object, Object>>
            implements BatchAcknowledgingConsumerAwareMessageListener<Object, Object> {
        Batch(BatchMessageListener<Object, Object> listener, Gate gate) {
            super(listener, gate);
        }

        @Override
        public boolean wantsPollResult() {
            return delegate.wantsPollResult();
        }

        @Override
        public void onMessage(
                List<ConsumerRecord<Object, Object>> batch, Acknowledgment given, Consumer<?, ?> consumer) {
            // A copy, since a filter removes records from the list.
            gate.deliver(batch, given, consumer, (records, acknowledgment) ->
                    delegate.onMessage(new ArrayList<>(records), acknowledgment, consumer));
        }

        @Override
        public void onMessage(
                ConsumerRecords<Object, Object> poll, Acknowledgment given, Consumer<Object, Object> consumer) {
            gate.deliver(Polls.list(poll), given, consumer, (records, acknowledgment) -> delegate.onMessage(
                    records.size() == poll.count() ? poll : Polls.of(records), acknowledgment, consumer));
        }
    }
}
