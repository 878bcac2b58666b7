package restante.spring;

import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.support.Acknowledgment;

/** Each call of a listener passes here. Keeps from it what it should not get, and confirms the replays it handles. */
final class Gate {
    /** The application's listener. */
    interface Call {
        void run(List<ConsumerRecord<Object, Object>> records, Acknowledgment acknowledgment);
    }

    private final Subscription subscription;

    Gate(Subscription subscription) {
        this.subscription = subscription;
    }

    /** The acknowledgment is null unless the listener acknowledges by hand. */
    void deliver(List<ConsumerRecord<Object, Object>> records, Acknowledgment acknowledgment, Consumer<?, ?> consumer,
            Call listener) {
        Intake intake = Intake.of(consumer);
        if (intake == null || records.isEmpty()) {
            listener.run(records, acknowledgment);
            return;
        }
        Tap tap = intake.tap();
        if (tap.isOrdinary() && !subscription.isAsync()) {
            call(tap, records, acknowledgment, listener);
            return;
        }
        // A batch is of one kind, so its first record speaks for all.
        List<Consumed> consumed = tap.findAll(records);
        Consumed first = consumed.isEmpty() ? null : consumed.get(0);
        if (first != null && first.isPassedOver()) {
            passOver(tap, consumed, acknowledgment);
            return;
        }
        Call checked = first == null || first.undecodable() == null ? listener : (unread, unused) -> {
            endObservation();
            throw first.undecodable();
        };
        if (subscription.isAsync()) {
            new AsyncDelivery(consumer, checked).start(records, acknowledgment);
        } else {
            Confirmation confirmation = new Confirmation(tap, consumed, acknowledgment);
            Acknowledgment watched = acknowledgment == null ? null : confirmation;
            WatchedFilter.during(consumed, () -> call(tap, records, watched, checked));
            Commits.afterTransaction(subscription, confirmation::succeed);
        }
    }

    private void call(Tap tap, List<ConsumerRecord<Object, Object>> records, Acknowledgment acknowledgment, Call call) {
        try {
            call.run(records, acknowledgment);
        } catch (RuntimeException e) {
            Map<String, String> labels = Restante.takeLabels();
            tap.findAll(records).forEach(consumed -> consumed.setLabels(labels));
            throw e;
        }
        Restante.takeLabels();
        if (subscription.failures().hasAttempts()) {
            Commits.afterTransaction(subscription, () -> subscription.failures().forget(records));
        }
    }

    private void passOver(Tap tap, List<Consumed> records, Acknowledgment acknowledgment) {
        endObservation();
        records.forEach(consumed -> subscription.count(Counters.SKIPPED, consumed.record().topic()));
        subscription.shared().receipts().confirm(tap, records);
        if (acknowledgment != null) {
            acknowledgment.acknowledge();
        }
    }

    /** The container starts a record's observation, and leaves its end to the method's adapter, which is not called. */
    private void endObservation() {
        ContainerProperties properties = subscription.container().getContainerProperties();
        if (properties.isObservationEnabled() && !subscription.isBatch()) {
            ObservationRegistry registry = properties.getObservationRegistry().isNoop()
                    ? subscription.shared().context().getBeanProvider(ObservationRegistry.class).getIfUnique()
                    : properties.getObservationRegistry();
            Optional.ofNullable(registry).map(ObservationRegistry::getCurrentObservation).ifPresent(Observation::stop);
        }
    }
}
