package restante.spring;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.context.ApplicationListener;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.kafka.annotation.KafkaListenerConfigurer;
import org.springframework.kafka.config.AbstractKafkaListenerContainerFactory;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.config.KafkaListenerEndpointRegistrar;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.ContainerProperties.AckMode;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.adapter.MessagingMessageListenerAdapter;
import org.springframework.util.StringUtils;

/**
 * Fits the starter to each listener container as its factory makes it, and leaves out the parts that the application
 * has of its own. It runs after all beans are made, so that it sees what the application has done to its factories.
 */
final class Installer implements KafkaListenerConfigurer, ApplicationListener<ContextRefreshedEvent> {
    private static final Log LOG = LogFactory.getLog(Installer.class);

    private final Shared shared;
    private final List<Subscription> subscriptions = new CopyOnWriteArrayList<>();
    private final List<String> leftAlone = new CopyOnWriteArrayList<>();
    private volatile boolean isReported;

    Installer(Shared shared) {
        this.shared = shared;
    }

    @Override
    @SuppressWarnings("unchecked")
    public void configureKafkaListeners(KafkaListenerEndpointRegistrar registrar) {
        shared.context().getBeansOfType(AbstractKafkaListenerContainerFactory.class).forEach(this::fitFactory);
    }

    private void fitFactory(String name,
            AbstractKafkaListenerContainerFactory<AbstractMessageListenerContainer<Object, Object>, Object, Object>
                    factory) {
        if (!(factory.getConsumerFactory() instanceof DefaultKafkaConsumerFactory<Object, Object> consumers)) {
            leftAlone.add(name + " (its consumers are not from a DefaultKafkaConsumerFactory)");
            return;
        }
        factory.setConsumerFactory(new TappedConsumerFactory(consumers));
        ContainerCustomizer<Object, Object, AbstractMessageListenerContainer<Object, Object>> own =
                Fields.read(factory, "containerCustomizer");
        factory.setContainerCustomizer(container -> {
            Object givenProcessor = container.getAfterRollbackProcessor();
            WatchedFilter.install(container);
            if (own != null) {
                own.configure(container);
            }
            boolean hasOwnProcessor = Fields.read(factory, "afterRollbackProcessor") != null
                    || givenProcessor != container.getAfterRollbackProcessor();
            fit(container, container.getCommonErrorHandler() != null
                    || hasOwnProcessor && Subscription.transactionManagerOf(container) != null);
        });
    }

    private void fit(AbstractMessageListenerContainer<Object, Object> container, boolean hasOwnHandling) {
        ContainerProperties properties = container.getContainerProperties();
        MessagingMessageListenerAdapter<?, ?> method = ListenerAdapters.methodBehind(properties.getMessageListener());
        if (method == null) {
            leaveAlone(container, "not a @KafkaListener method");
            return;
        }
        boolean isAsync = method.isAsyncReplies() || properties.isAsyncAcks() && isManual(properties);
        if (isAsync && (hasOwnHandling || Subscription.transactionManagerOf(container) != null)) {
            leaveAlone(container, "asynchronous, with its own error handler or a transaction");
            return;
        }
        Subscription subscription = new Subscription(shared, container, !hasOwnHandling, isAsync);
        TappedConsumerFactory.enrol(properties, subscription);
        Commits.watch(Subscription.transactionManagerOf(container));
        if (isAsync) {
            AsyncDelivery.install(method);
            // Spring would do this by itself, but only for a listener that nothing wraps.
            properties.setAsyncAcks(true);
            properties.setAckMode(isManual(properties) ? properties.getAckMode() : AckMode.MANUAL);
        }
        if (!hasOwnHandling) {
            FailureHandler.install(subscription);
            StrictConverter.install(method);
        }
        container.setupMessageListener(ListenerAdapters.wrap(properties.getMessageListener(), new Gate(subscription)));
        if (!isReported) {
            subscriptions.add(subscription);
        }
    }

    private void leaveAlone(MessageListenerContainer container, String why) {
        String note = nameOf(container) + " (" + why + ")";
        if (isReported) {
            LOG.info("Restante: nothing for " + note);
        } else {
            leftAlone.add(note);
        }
    }

    private static boolean isManual(ContainerProperties properties) {
        return properties.getAckMode() == AckMode.MANUAL || properties.getAckMode() == AckMode.MANUAL_IMMEDIATE;
    }

    private static String nameOf(MessageListenerContainer container) {
        ContainerProperties properties = container.getContainerProperties();
        Object[] named = properties.getTopics() != null ? properties.getTopics() : properties.getTopicPartitions();
        return named != null ? StringUtils.arrayToDelimitedString(named, "+") : "" + properties.getTopicPattern();
    }

    @Override
    public void onApplicationEvent(ContextRefreshedEvent event) {
        if (event.getApplicationContext() != shared.context()) {
            return;
        }
        isReported = true;
        if (leftAlone.isEmpty()) {
            LOG.info(report());
        } else {
            LOG.warn(report());
        }
    }

    /** The line that says what is active. */
    String report() {
        RestanteProperties properties = shared.properties();
        Map<String, List<String>> byHandling = new LinkedHashMap<>();
        for (Subscription subscription : subscriptions) {
            CommonErrorHandler handler = subscription.container().getCommonErrorHandler();
            String handling = !subscription.handlesFailures() ? "the application's own error handling"
                    : handler != null && !(handler instanceof FailureHandler) ? "retry topics"
                    : properties.retry().retries() + " retries, then a letter to " + properties.deadLetterTopic() + ",";
            byHandling.computeIfAbsent(handling, key -> new ArrayList<>()).add(nameOf(subscription.container()));
        }
        List<String> parts = new ArrayList<>();
        byHandling.forEach((handling, names) -> parts.add(handling + " for " + String.join(", ", names)));
        parts.add(properties.replayFilter() ? "replay filter on" : "replay filter off");
        parts.add(properties.receipts().enabled() ? "receipts to " + properties.receipts().topic() : "no receipts");
        leftAlone.forEach(name -> parts.add("nothing for " + name));
        return "Restante: " + String.join("; ", parts);
    }
}
