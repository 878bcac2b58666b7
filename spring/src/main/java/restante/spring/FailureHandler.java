package restante.spring;

import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties.AckMode;
import org.springframework.kafka.listener.ContainerProperties.EOSMode;
import org.springframework.kafka.listener.ListenerUtils;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.TopicPartitionOffset;

/**
 * The container's error handler or, in a transaction, its rollback processor. Whatever is not settled goes back to the
 * intake. Only a record that has failed alone becomes a letter, so a batch is split until it is found.
 */
final class FailureHandler implements CommonErrorHandler, AfterRollbackProcessor<Object, Object> {
    private static final Log LOG = LogFactory.getLog(FailureHandler.class);

    private final Subscription subscription;

    private FailureHandler(Subscription subscription) {
        this.subscription = subscription;
    }

    static void install(Subscription subscription) {
        AbstractMessageListenerContainer<Object, Object> container = subscription.container();
        if (subscription.isTransactional()) {
            // An error handler would run inside the transaction, and commit what the failed call had sent.
            container.setAfterRollbackProcessor(new FailureHandler(subscription));
        } else {
            container.setCommonErrorHandler(new FailureHandler(subscription));
        }
        // Else the application's interceptor would take an unreadable record for a tombstone.
        container.getContainerProperties().setCheckDeserExWhenKeyNull(true);
        container.getContainerProperties().setCheckDeserExWhenValueNull(true);
    }

    @Override
    public boolean seeksAfterHandling() {
        return true;
    }

    @Override
    public void handleRemaining(Exception thrown, List<ConsumerRecord<?, ?>> records, Consumer<?, ?> consumer,
            MessageListenerContainer container) {
        acknowledgeIf(recoverFirst(thrown, Polls.list(records), consumer), thrown);
    }

    @Override
    public void handleBatch(Exception thrown, ConsumerRecords<?, ?> batch, Consumer<?, ?> consumer,
            MessageListenerContainer container, Runnable invokeListener) {
        acknowledgeIf(recoverBatch(thrown, Polls.list(batch), consumer), thrown);
    }

    @Override
    public void process(List<ConsumerRecord<Object, Object>> records, Consumer<Object, Object> consumer,
            MessageListenerContainer container, Exception thrown, boolean recoverable, EOSMode mode) {
        if (subscription.isBatch()) {
            recoverBatch(thrown, records, consumer);
        } else {
            recoverFirst(thrown, records, consumer);
        }
    }

    @Override
    public void handleOtherException(Exception thrown, Consumer<?, ?> consumer, MessageListenerContainer container,
            boolean isBatch) {
        LOG.error("The consumer failed, on no particular record", thrown);
    }

    @Override
    public boolean deliveryAttemptHeader() {
        return true;
    }

    @Override
    public int deliveryAttempt(TopicPartitionOffset at) {
        return subscription.failures().triesOf(new Position(at.getTopic(), at.getPartition(), at.getOffset())) + 1;
    }

    @Override
    public void clearThreadState() {
        // The state belongs to the consumer and the container.
    }

    /** The container acknowledges whatever a handler returns from. */
    private static void acknowledgeIf(boolean isSettled, Exception thrown) {
        if (!isSettled) {
            throw new KafkaException("The records come again", KafkaException.Level.DEBUG, thrown);
        }
    }

    /** Whether the first record, which has failed, is now a letter. The others were not tried. */
    private boolean recoverFirst(Exception thrown, List<ConsumerRecord<Object, Object>> records,
            Consumer<?, ?> consumer) {
        Intake intake = Intake.of(consumer);
        if (intake == null || isFaultOfKafka(thrown)) {
            return seekBack(thrown, records, consumer);
        }
        ConsumerRecord<Object, Object> record = records.get(0);
        boolean isLetter = false;
        try {
            Optional<Duration> wait = subscription.failures().settle(intake.tap(), record, thrown);
            isLetter = wait.isEmpty();
            wait.ifPresent(duration -> intake.hold(Polls.partitionOf(record), duration));
        } finally {
            intake.backlog().putBack(records.subList(isLetter ? 1 : 0, records.size()));
        }
        if (!isLetter && subscription.isBatch()) {
            intake.backlog().isolate(record);
        }
        AckMode mode = subscription.container().getContainerProperties().getAckMode();
        // In these cases the container would not commit until a later record has succeeded.
        if (isLetter && (subscription.isTransactional() || mode == AckMode.MANUAL_IMMEDIATE)) {
            commit(List.of(record), consumer);
        }
        return isLetter;
    }

    /** Whether the batch was one record, and that is now a letter. */
    private boolean recoverBatch(Exception thrown, List<ConsumerRecord<Object, Object>> batch,
            Consumer<?, ?> consumer) {
        Intake intake = Intake.of(consumer);
        if (batch.size() == 1 || intake == null || isFaultOfKafka(thrown)) {
            return recoverFirst(thrown, batch, consumer);
        }
        BatchListenerFailedException naming = Causes.find(thrown, BatchListenerFailedException.class).orElse(null);
        int named = naming == null ? -1 : naming.getRecord() == null ? naming.getIndex()
                : batch.stream().map(Position::of).toList().indexOf(Position.of(naming.getRecord()));
        if (named < 0 || named >= batch.size()) {
            intake.backlog().putBack(batch);
            intake.backlog().split(batch);
            return false;
        }
        List<ConsumerRecord<Object, Object>> handled = batch.subList(0, isRolledBack(naming) ? 0 : named);
        intake.backlog().putBack(batch.subList(handled.size(), batch.size()));
        intake.backlog().isolate(batch.get(named));
        subscription.failures().forget(handled);
        subscription.shared().receipts().confirm(intake.tap(), intake.tap().findAll(handled));
        commit(handled, consumer);
        return false;
    }

    /**
     * The records before the named one count as handled, unless their work was undone with it. Only the stack shows
     * that the listener had a transaction of its own, as by {@code @Transactional}.
     */
    private boolean isRolledBack(BatchListenerFailedException naming) {
        return subscription.isTransactional() || Arrays.stream(naming.getStackTrace())
                .anyMatch(frame -> frame.getClassName().startsWith("org.springframework.transaction."));
    }

    /** A failed commit of offsets says nothing against the record. The listener's own exceptions come wrapped. */
    private boolean isFaultOfKafka(Exception thrown) {
        return subscription.isTransactional()
                ? thrown instanceof CommitFailedException || thrown instanceof RetriableException
                : thrown instanceof org.apache.kafka.common.KafkaException;
    }

    private static boolean seekBack(Exception thrown, List<ConsumerRecord<Object, Object>> records,
            Consumer<?, ?> consumer) {
        LOG.error(Position.of(records.get(0)) + " and the rest of its poll are read again", thrown);
        Polls.byPartition(records).forEach((partition, ofPartition) -> {
            if (consumer.assignment().contains(partition)) {
                consumer.seek(partition, ofPartition.get(0).offset());
            }
        });
        return false;
    }

    private void commit(List<ConsumerRecord<Object, Object>> settled, Consumer<?, ?> consumer) {
        MessageListenerContainer container = subscription.container();
        if (settled.isEmpty() || container.getGroupId() == null) {
            return;
        }
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        settled.forEach(record -> offsets.put(
                Polls.partitionOf(record), ListenerUtils.createOffsetAndMetadata(container, record.offset() + 1)));
        try {
            consumer.commitSync(offsets);
        } catch (org.apache.kafka.common.KafkaException e) {
            LOG.warn("A later commit must cover " + offsets + ": " + e);
        }
    }
}
