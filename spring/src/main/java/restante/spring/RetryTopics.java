package restante.spring;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.core.KafkaOperations;
import org.springframework.kafka.listener.ExceptionClassifier;
import org.springframework.kafka.listener.KafkaBackoffException;
import org.springframework.kafka.listener.SeekUtils;
import org.springframework.kafka.retrytopic.DeadLetterPublishingRecovererFactory;
import org.springframework.kafka.retrytopic.DestinationTopicResolver;
import org.springframework.kafka.retrytopic.RetryTopicComponentFactory;
import org.springframework.kafka.retrytopic.RetryTopicHeaders;
import org.springframework.util.Assert;

/** Has {@code @RetryableTopic} pass on exact bytes, wait out outages, and know the permanent failures. */
final class RetryTopics extends RetryTopicComponentFactory {
    private final Policy policy;

    RetryTopics(Policy policy) {
        this.policy = policy;
    }

    @Override
    @SuppressWarnings("unchecked")
    public DeadLetterPublishingRecovererFactory deadLetterPublishingRecovererFactory(
            DestinationTopicResolver resolver) {
        if (resolver instanceof ExceptionClassifier classifier) {
            policy.permanent().forEach(classifier::addNotRetryableExceptions);
        }
        DeadLetterPublishingRecovererFactory factory = super.deadLetterPublishingRecovererFactory(resolver);
        factory.setDeadLetterPublisherCreator(Hop::new);
        return factory;
    }

    /** Sends a failed record to the next topic of its chain. */
    private final class Hop extends ExactRecoverer {
        Hop(Function<ProducerRecord<?, ?>, KafkaOperations<?, ?>> templates,
                BiFunction<ConsumerRecord<?, ?>, Exception, TopicPartition> destinations) {
            super(templates, destinations);
        }

        @Override
        public void accept(ConsumerRecord<?, ?> record, Consumer<?, ?> consumer, Exception thrown) {
            Intake intake = Intake.of(consumer);
            // A container that the starter leaves alone, or a record that is not yet due.
            if (intake == null || SeekUtils.isBackoffException(thrown)) {
                super.accept(record, consumer, thrown);
                return;
            }
            Subscription subscription = intake.tap().subscription();
            Consumed consumed = intake.tap().find(record);
            Exception failure = Failures.reason(consumed, thrown, subscription);
            Optional<Duration> wait = policy.isOutage(failure)
                    ? subscription.failures().awaitOutage(subscription, record, failure) : Optional.empty();
            if (wait.isPresent()) {
                throw hold(intake, record, wait.get());
            }
            try {
                Assert.state(consumed != null, "the bytes that were consumed are not known");
                write(intake.tap(), consumed, failure, attemptsOf(consumed)).ifPresent(topic -> subscription.count(
                        subscription.endsRetryChain(topic) ? Counters.LETTERS : Counters.RETRIES, record.topic()));
            } catch (RuntimeException e) {
                throw hold(intake, record, subscription.failures().refused(subscription, record, e));
            }
            subscription.failures().forget(List.of(record));
        }

        /** On this exception Spring's handler seeks back to the record, and logs no error. */
        private KafkaBackoffException hold(Intake intake, ConsumerRecord<?, ?> record, Duration wait) {
            TopicPartition partition = Polls.partitionOf(record);
            intake.hold(partition, wait);
            return new KafkaBackoffException("The partition waits", partition,
                    intake.tap().subscription().container().getListenerId(),
                    System.currentTimeMillis() + wait.toMillis());
        }

        private int attemptsOf(Consumed consumed) {
            byte[] attempt = consumed.header(RetryTopicHeaders.DEFAULT_HEADER_ATTEMPTS);
            return attempt != null && attempt.length == Integer.BYTES ? ByteBuffer.wrap(attempt).getInt() : 1;
        }
    }
}
