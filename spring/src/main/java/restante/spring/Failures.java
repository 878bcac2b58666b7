package restante.spring;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.util.Assert;

/** Counts the tries of each failing record of one container, and turns the record into a letter when they are spent. */
final class Failures {
    private static final Log LOG = LogFactory.getLog(Failures.class);

    private final Shared shared;
    private final Map<Position, Attempts> attempts = new ConcurrentHashMap<>();

    Failures(Shared shared) {
        this.shared = shared;
    }

    /** Spring's recoverer names the group only if the outermost exception does. */
    static Exception ofListener(Exception failure, Subscription subscription) {
        if (!(failure instanceof ListenerExecutionFailedException wrapper)) {
            return new ListenerExecutionFailedException("Listener failed", subscription.group(), failure);
        }
        return wrapper.getGroupId() != null ? wrapper
                : new ListenerExecutionFailedException(wrapper.getMessage(), subscription.group(), wrapper.getCause());
    }

    /** The deserializer's own exception, where there is one: the container has only a serialized copy. */
    static Exception reason(Consumed consumed, Exception thrown, Subscription subscription) {
        boolean isUndecodable = consumed != null && consumed.undecodable() != null;
        return ofListener(isUndecodable ? consumed.undecodable() : thrown, subscription);
    }

    /** The wait before the record comes again, or none if the broker now has its letter. */
    Optional<Duration> settle(Tap tap, ConsumerRecord<Object, Object> record, Exception thrown) {
        Subscription subscription = tap.subscription();
        Consumed consumed = tap.find(record);
        Exception failure = reason(consumed, thrown, subscription);
        Optional<Duration> wait = shared.policy().isOutage(failure)
                ? awaitOutage(subscription, record, failure) : awaitRetry(subscription, record, failure);
        if (wait.isPresent()) {
            return wait;
        }
        String topic = shared.properties().deadLetterTopicOf(record.topic());
        try {
            Assert.state(consumed != null, "the bytes that were consumed are not known");
            ExactRecoverer.to(topic, tap).write(tap, consumed, failure, attemptsAt(record).all());
        } catch (RuntimeException e) {
            return Optional.of(refused(subscription, record, e));
        }
        LOG.warn(Position.of(record) + " went to " + topic + ": " + Causes.root(failure).getClass().getName());
        subscription.count(Counters.LETTERS, record.topic());
        forget(List.of(record));
        return Optional.empty();
    }

    /** None if the record has waited too long. The next one has its own time, so letters stay few. */
    Optional<Duration> awaitOutage(Subscription subscription, ConsumerRecord<?, ?> record, Exception failure) {
        Attempts made = attemptsAt(record);
        long now = System.nanoTime();
        if (made.probes++ == 0) {
            made.outageSince = now;
            LOG.error(Position.of(record) + " and its partition wait for the end of an outage", failure);
        }
        Duration lasted = Duration.ofNanos(now - made.outageSince);
        Optional<Duration> wait = shared.policy().afterOutage(made.probes, lasted);
        wait.ifPresent(unused -> subscription.count(Counters.OUTAGE_WAITS, record.topic()));
        return wait;
    }

    private Optional<Duration> awaitRetry(Subscription subscription, ConsumerRecord<?, ?> record, Exception failure) {
        Optional<Duration> wait = shared.policy().afterFailure(++attemptsAt(record).failures, failure);
        if (wait.isPresent()) {
            subscription.count(Counters.RETRIES, record.topic());
            LOG.info(Position.of(record) + " is tried again in " + wait.get().toMillis() + " ms: "
                    + Causes.root(failure).getClass().getName());
        }
        return wait;
    }

    /** The wait after the broker did not take a record's letter. */
    Duration refused(Subscription subscription, ConsumerRecord<?, ?> record, RuntimeException refusal) {
        subscription.count(Counters.LETTERS_REFUSED, record.topic());
        LOG.error(Position.of(record) + " and its partition wait, because its letter cannot be written", refusal);
        return Policy.probe(++attemptsAt(record).refusals);
    }

    int triesOf(Position position) {
        Attempts made = attempts.get(position);
        return made == null ? 0 : made.all();
    }

    boolean hasAttempts() {
        return !attempts.isEmpty();
    }

    void forget(List<? extends ConsumerRecord<?, ?>> records) {
        records.forEach(record -> attempts.remove(Position.of(record)));
    }

    private Attempts attemptsAt(ConsumerRecord<?, ?> record) {
        return attempts.computeIfAbsent(Position.of(record), position -> new Attempts());
    }

    private static final class Attempts {
        private int failures;
        private int probes;
        private int refusals;
        private long outageSince;

        int all() {
            return failures + probes;
        }
    }
}
