package restante.spring;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;

/**
 * Stands between a container and its Kafka consumer, and decides what each poll gives. A partition that waits is paused
 * while the consumer goes on polling, so a wait holds up no other partition and never costs the group a member.
 */
final class Intake implements InvocationHandler {
    /** The backlog is fetched again after this time, to stay far within {@code max.poll.interval.ms}. */
    private static final long LONGEST_WITHOUT_POLL = TimeUnit.SECONDS.toNanos(3);
    /** These calls use the consumer's position, which is ahead of the backlog. */
    private static final Set<String> NEED_POSITION = Set.of("position", "seek", "seekToBeginning", "seekToEnd",
            "subscribe", "assign", "unsubscribe", "enforceRebalance", "close");

    private final Consumer<Object, Object> consumer;
    private final Tap tap;
    private final boolean isBatch;
    private final Backlog backlog = new Backlog(this::kindOf);
    /** When each waiting partition goes on, by {@link System#nanoTime}. */
    private final Map<TopicPartition, Long> holds = new ConcurrentHashMap<>();
    private final Set<TopicPartition> pausedForPoll = new HashSet<>();
    private long polledAt;

    /** The consumer that the container sees. */
    interface Front {
        Intake intake();
    }

    Intake(Consumer<Object, Object> consumer, Tap tap) {
        this.consumer = consumer;
        this.tap = tap;
        this.isBatch = tap.subscription().isBatch();
    }

    /** Null if the consumer has none. */
    static Intake of(Consumer<?, ?> consumer) {
        return consumer instanceof Front front ? front.intake() : null;
    }

    /** A proxy, since the interface differs between Kafka 3 and 4. */
    @SuppressWarnings("unchecked")
    Consumer<Object, Object> asConsumer() {
        return (Consumer<Object, Object>) Proxy.newProxyInstance(
                Front.class.getClassLoader(), new Class<?>[] {Consumer.class, Front.class}, this);
    }

    Tap tap() {
        return tap;
    }

    Backlog backlog() {
        return backlog;
    }

    /** Polls leave the partition out for this long. Any thread may ask. */
    void hold(TopicPartition partition, Duration wait) {
        holds.put(partition, System.nanoTime() + wait.toNanos());
    }

    /** Gives the backlog of some partitions back to Kafka. */
    private void rewind(Predicate<TopicPartition> which) {
        backlog.drop(which).forEach((partition, offset) -> {
            if (consumer.assignment().contains(partition)) {
                consumer.seek(partition, offset);
            }
        });
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        if (method.getDeclaringClass() == Front.class) {
            return this;
        }
        String name = method.getName();
        Object first = arguments == null ? null : arguments[0];
        if (name.equals("poll") && first instanceof Duration timeout) {
            return poll(timeout);
        } else if (name.equals("equals")) {
            return proxy == first;
        } else if (name.equals("pause")) {
            // From a rebalance listener, within a poll: this pause is not ours to end.
            pausedForPoll.removeAll((Collection<?>) first);
        } else if (NEED_POSITION.contains(name) || name.startsWith("commit") && !(first instanceof Map)) {
            rewind(partition -> true);
        }
        try {
            return method.invoke(consumer, arguments);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    private ConsumerRecords<Object, Object> poll(Duration timeout) {
        if (!backlog.isEmpty()) {
            boolean isOverdue = System.nanoTime() - polledAt > LONGEST_WITHOUT_POLL;
            Set<TopicPartition> paused = consumer.paused();
            rewind(partition -> isOverdue || paused.contains(partition) || holds.containsKey(partition));
        }
        if (backlog.isEmpty()) {
            ConsumerRecords<Object, Object> records = holds.isEmpty() ? consumer.poll(timeout) : pollPastHolds(timeout);
            polledAt = System.nanoTime();
            if (records.isEmpty() || tap.isOrdinary() && !backlog.hasCuts(records.partitions())) {
                return records;
            }
            backlog.putBack(Polls.list(records));
            if (tap.subscription().isAsync()) {
                awaitDeserializer(records);
            }
        }
        return Polls.of(isBatch && !backlog.isEmpty() ? backlog.takeBatch() : backlog.takeAll());
    }

    /** An asynchronous delivery cannot have its record read again, so it must not begin during such an outage. */
    private void awaitDeserializer(ConsumerRecords<Object, Object> records) {
        Subscription subscription = tap.subscription();
        Policy policy = subscription.shared().policy();
        for (TopicPartition partition : records.partitions()) {
            for (Consumed consumed : tap.findAll(records.records(partition))) {
                Optional<Duration> wait = Optional.ofNullable(consumed.isPassedOver() ? null : consumed.undecodable())
                        .filter(policy::isOutage)
                        .flatMap(away -> subscription.failures().awaitOutage(subscription, consumed.record(), away));
                if (wait.isPresent()) {
                    hold(partition, wait.get());
                    rewind(partition::equals);
                    break;
                }
            }
        }
    }

    /** The pause lasts for one poll only, so the container's own pausing and resuming never meet it. */
    private ConsumerRecords<Object, Object> pollPastHolds(Duration timeout) {
        long now = System.nanoTime();
        holds.values().removeIf(end -> end - now <= 0);
        long wait = holds.values().stream().mapToLong(end -> end - now).reduce(timeout.toNanos(), Math::min);
        pausedForPoll.addAll(holds.keySet());
        pausedForPoll.retainAll(consumer.assignment());
        pausedForPoll.removeAll(consumer.paused());
        consumer.pause(Set.copyOf(pausedForPoll));
        try {
            // Kafka rounds down to milliseconds, and would return before the wait is over.
            return consumer.poll(Duration.ofNanos(wait).plusMillis(1));
        } finally {
            pausedForPoll.retainAll(consumer.assignment());
            consumer.resume(Set.copyOf(pausedForPoll));
            pausedForPoll.clear();
        }
    }

    private Backlog.Kind kindOf(ConsumerRecord<Object, Object> record) {
        Consumed consumed = tap.isOrdinary() ? null : tap.find(record);
        if (consumed != null && consumed.isPassedOver()) {
            return Backlog.Kind.PASSED_OVER;
        }
        return consumed != null && consumed.undecodable() != null
                ? Backlog.Kind.UNDECODABLE : Backlog.Kind.FOR_LISTENER;
    }
}
