package restante.spring;

import java.util.Objects;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.retrytopic.DestinationTopicResolver;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.transaction.PlatformTransactionManager;

/** One listener container, and what the starter does for it. */
final class Subscription {
    private final Shared shared;
    private final AbstractMessageListenerContainer<Object, Object> container;
    private final boolean handlesFailures;
    private final boolean isAsync;
    private final Failures failures;

    Subscription(Shared shared, AbstractMessageListenerContainer<Object, Object> container, boolean handlesFailures,
            boolean isAsync) {
        this.shared = shared;
        this.container = container;
        this.handlesFailures = handlesFailures;
        this.isAsync = isAsync;
        this.failures = new Failures(shared);
    }

    @SuppressWarnings({"deprecation", "removal"})
    static PlatformTransactionManager transactionManagerOf(MessageListenerContainer container) {
        ContainerProperties properties = container.getContainerProperties();
        PlatformTransactionManager manager = properties.getKafkaAwareTransactionManager();
        return manager != null ? manager : properties.getTransactionManager();
    }

    Shared shared() {
        return shared;
    }

    AbstractMessageListenerContainer<Object, Object> container() {
        return container;
    }

    Failures failures() {
        return failures;
    }

    /** False where the application has an error handler of its own. */
    boolean handlesFailures() {
        return handlesFailures;
    }

    /** Whether records are acknowledged out of order, after the listener has returned. */
    boolean isAsync() {
        return isAsync;
    }

    boolean isTransactional() {
        return transactionManagerOf(container) != null;
    }

    boolean isBatch() {
        return container.getContainerProperties().getMessageListener() instanceof BatchMessageListener;
    }

    /** The group that letters and receipts name, or null. A retry topic's listener works for the main one's. */
    String group() {
        String mainId = container.getMainListenerId();
        if (mainId == null) {
            return container.getGroupId();
        }
        return shared.context().getBeanProvider(KafkaListenerEndpointRegistry.class).stream()
                .map(registry -> registry.getListenerContainer(mainId))
                .filter(Objects::nonNull)
                .findFirst().orElse(container).getGroupId();
    }

    /** Whether this is the last topic in the listener's chain of retry topics. */
    boolean endsRetryChain(String topic) {
        String mainId = Objects.requireNonNullElse(container.getMainListenerId(), container.getListenerId());
        DestinationTopicResolver resolver = shared.context().getBean(DestinationTopicResolver.class);
        return resolver.getDestinationTopicByName(mainId, topic).isDltTopic();
    }

    /** What a record's headers say of a replay. Null for an ordinary record. */
    Replay replayIn(Consumed consumed) {
        if (consumed.header(Replay.ID) == null && consumed.header(Replay.FOR) == null) {
            return null;
        }
        String topic = consumed.record().topic();
        boolean isRetry = container.getMainListenerId() != null;
        // A letter keeps the headers of the replay that failed. To read it recovers nothing.
        boolean isLetter = isRetry ? endsRetryChain(topic)
                : consumed.header(KafkaHeaders.DLT_ORIGINAL_TOPIC) != null
                        || consumed.header(KafkaHeaders.ORIGINAL_TOPIC) != null;
        String origin = isRetry ? consumed.text(KafkaHeaders.ORIGINAL_TOPIC) : topic;
        return isLetter || origin == null ? null : Replay.in(consumed.headers(), origin, group());
    }

    /** A topic pattern can match the dead-letter topic. Each letter would then make another, without end. */
    boolean isOwnLetter(Consumed consumed) {
        String origin = consumed.text(KafkaHeaders.DLT_ORIGINAL_TOPIC);
        if (origin == null || !handlesFailures) {
            return false;
        }
        String topic = consumed.record().topic();
        boolean couldLoop = container.getContainerProperties().getTopicPattern() != null
                || shared.properties().deadLetterTopicOf(topic).equals(topic);
        return couldLoop && shared.properties().deadLetterTopicOf(origin).equals(topic)
                && Objects.equals(group(), consumed.text(KafkaHeaders.DLT_ORIGINAL_CONSUMER_GROUP));
    }

    void count(String counter, String topic) {
        shared.counters().count(counter, group(), topic);
    }
}
