package restante.spring;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.kafka.listener.adapter.MessagingMessageListenerAdapter;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.messaging.Message;

/**
 * One call of a listener that answers later, with its retries. Spring acknowledges a failed future before any error
 * handler hears of it, so the failure is caught here, and the record is acknowledged only when it is settled.
 */
final class AsyncDelivery {
    private static final Log LOG = LogFactory.getLog(AsyncDelivery.class);
    /** Retries and letters may block, which the thread that completes the listener's future must not. */
    private static final Executor WORKERS = Executors.newCachedThreadPool(Threads.daemons("restante-retry-"));
    private static final Duration PAUSE = Duration.ofSeconds(1);

    private final Consumer<?, ?> consumer;
    private final Tap tap;
    private final Subscription subscription;
    private final Gate.Call listener;
    private final String readingGroup = KafkaUtils.getConsumerGroupId();

    AsyncDelivery(Consumer<?, ?> consumer, Gate.Call listener) {
        this.consumer = consumer;
        this.tap = Intake.of(consumer).tap();
        this.subscription = tap.subscription();
        this.listener = listener;
    }

    /** Has the method's failures reported to their delivery, unless its own {@code errorHandler} deals with them. */
    static void install(MessagingMessageListenerAdapter<?, ?> method) {
        KafkaListenerErrorHandler own = Fields.read(method, "errorHandler");
        Fields.write(method, "errorHandler", new KafkaListenerErrorHandler() {
            @Override
            public Object handleError(Message<?> message, ListenerExecutionFailedException failure) {
                throw failure;
            }

            @Override
            public Object handleError(Message<?> message, ListenerExecutionFailedException failure,
                    Consumer<?, ?> consumer, Acknowledgment acknowledgment) {
                try {
                    return own == null ? handleError(message, failure)
                            : own.handleError(message, failure, consumer, acknowledgment);
                } catch (RuntimeException e) {
                    if (!(acknowledgment instanceof Answer answer)) {
                        throw e;
                    }
                    answer.future.completeExceptionally(e);
                    return null;
                }
            }
        });
    }

    void start(List<ConsumerRecord<Object, Object>> records, Acknowledgment acknowledgment) {
        deliver(records).thenRun(acknowledgment::acknowledge).exceptionally(failure -> {
            LOG.warn(Position.of(records.get(0)) + " is left to the partition's next reader: " + failure.getCause());
            return null;
        });
    }

    private CompletableFuture<Void> deliver(List<ConsumerRecord<Object, Object>> records) {
        List<Consumed> consumed = tap.findAll(records);
        Answer answer = new Answer();
        try {
            WatchedFilter.during(consumed, () -> listener.run(records, answer));
            if (!consumed.isEmpty() && consumed.stream().allMatch(Consumed::isFiltered)) {
                answer.acknowledge();
            }
        } catch (RuntimeException e) {
            answer.future.completeExceptionally(e);
        }
        Map<String, String> labels = Restante.takeLabels();
        consumed.forEach(record -> record.setLabels(labels));
        return answer.future.handle((nothing, failure) -> {
            if (failure == null) {
                subscription.failures().forget(records);
                subscription.shared().receipts().confirm(tap, consumed);
                return CompletableFuture.<Void>completedFuture(null);
            }
            return after(Duration.ZERO, () -> recover(records, (Exception) failure));
        }).thenCompose(Function.identity());
    }

    private CompletableFuture<Void> recover(List<ConsumerRecord<Object, Object>> records, Exception failure) {
        if (records.size() > 1) {
            int half = records.size() / 2;
            return again(Duration.ZERO, records.subList(0, half))
                    .thenCompose(done -> again(Duration.ZERO, records.subList(half, records.size())));
        }
        return settle(records.get(0), failure).map(wait -> again(wait, records))
                .orElseGet(() -> CompletableFuture.completedFuture(null));
    }

    private Optional<Duration> settle(ConsumerRecord<Object, Object> record, Exception failure) {
        CommonErrorHandler handler = subscription.container().getCommonErrorHandler();
        if (handler instanceof FailureHandler) {
            return subscription.failures().settle(tap, record, failure);
        }
        // The handler of @RetryableTopic, which passes the record on to the next topic.
        return handler.handleOne(Failures.ofListener(failure, subscription), record, consumer, subscription.container())
                ? Optional.empty() : Optional.of(PAUSE);
    }

    private CompletableFuture<Void> again(Duration wait, List<ConsumerRecord<Object, Object>> records) {
        Consumed before = tap.find(records.get(0));
        return after(wait, () -> {
            // The container polls no more records until these are acknowledged, unless it has lost them.
            if (before == null || tap.find(records.get(0)) != before) {
                throw new IllegalStateException("the consumer has stopped, or its partitions have changed");
            }
            KafkaUtils.setConsumerGroupId(readingGroup);
            try {
                return deliver(records);
            } finally {
                KafkaUtils.clearConsumerGroupId();
            }
        });
    }

    private static CompletableFuture<Void> after(Duration wait, Supplier<CompletableFuture<Void>> step) {
        return CompletableFuture
                .supplyAsync(step, CompletableFuture.delayedExecutor(wait.toNanos(), TimeUnit.NANOSECONDS, WORKERS))
                .thenCompose(Function.identity());
    }

    /** How one try ended. */
    private static final class Answer implements Acknowledgment {
        private final CompletableFuture<Void> future = new CompletableFuture<>();

        @Override
        public void acknowledge() {
            future.complete(null);
        }

        @Override
        public boolean isOutOfOrderCommit() {
            return true;
        }
    }
}
