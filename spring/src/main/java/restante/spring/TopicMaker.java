package restante.spring;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** Creates missing topics. A refusal is only logged: the topic may be there all the same, or the broker may make it. */
final class TopicMaker {
    private static final Log LOG = LogFactory.getLog(TopicMaker.class);
    private static final int ROOM_FOR_HEADERS = 256 * 1024;
    private static final int MOST_LOOKS = 100;
    private static final Duration BETWEEN_LOOKS = Duration.ofMillis(50);

    private final Map<String, Object> config;
    private final boolean isEnabled;
    private final Set<String> seenTo = ConcurrentHashMap.newKeySet();

    TopicMaker(Map<String, Object> producer, boolean isEnabled) {
        this.config = new HashMap<>(producer);
        this.isEnabled = isEnabled;
        config.put(AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG, 10_000);
        config.put(AdminClientConfig.DEFAULT_API_TIMEOUT_MS_CONFIG, 10_000);
    }

    void ensure(String topic, String source) {
        if (!isEnabled || seenTo.contains(topic)) {
            return;
        }
        try (Admin admin = Admin.create(config)) {
            if (isMissing(admin, topic)) {
                answer(admin.createTopics(List.of(modelled(admin, topic, source))).all());
                LOG.info("Created the topic " + topic);
                awaitLeaders(admin, topic);
            }
        } catch (RuntimeException e) {
            if (Causes.find(e, TopicExistsException.class).isEmpty()) {
                LOG.warn("Could not find or create the topic " + topic + ": " + Causes.root(e));
            }
        }
        seenTo.add(topic);
    }

    /** The topic may have been deleted, or creating it may since have been allowed. */
    void doubt(String topic) {
        seenTo.remove(topic);
    }

    /**
     * A partition that gets its leader between an idempotent producer's first two batches takes the second, and then
     * refuses the first as out of order until it expires.
     */
    static void awaitLeaders(Admin admin, String topic) {
        for (int looks = 0; looks < MOST_LOOKS && isMissing(admin, topic); looks++) {
            LockSupport.parkNanos(BETWEEN_LOOKS.toNanos());
        }
        Map<TopicPartition, OffsetSpec> ends = new HashMap<>();
        answer(admin.describeTopics(List.of(topic)).allTopicNames()).get(topic).partitions()
                .forEach(one -> ends.put(new TopicPartition(topic, one.partition()), OffsetSpec.latest()));
        answer(admin.listOffsets(ends).all());
    }

    private static boolean isMissing(Admin admin, String topic) {
        try {
            answer(admin.describeTopics(List.of(topic)).allTopicNames());
            return false;
        } catch (CompletionException e) {
            if (Causes.find(e, UnknownTopicOrPartitionException.class).isEmpty()) {
                throw e;
            }
            return true;
        }
    }

    /** With the source's partitions, and room for its largest record. All else is the broker's default. */
    private static NewTopic modelled(Admin admin, String topic, String source) {
        if (source == null) {
            return new NewTopic(topic, Optional.empty(), Optional.empty());
        }
        int partitions = answer(admin.describeTopics(List.of(source)).allTopicNames()).get(source).partitions().size();
        NewTopic model = new NewTopic(topic, Optional.of(partitions), Optional.empty());
        ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, source);
        // Under compaction a letter would give way to the next one of its key.
        Map<String, String> settings = new HashMap<>();
        settings.put(TopicConfig.CLEANUP_POLICY_CONFIG, TopicConfig.CLEANUP_POLICY_DELETE);
        try {
            ConfigEntry largest = answer(admin.describeConfigs(List.of(resource)).all()).get(resource)
                    .get(TopicConfig.MAX_MESSAGE_BYTES_CONFIG);
            settings.put(TopicConfig.MAX_MESSAGE_BYTES_CONFIG,
                    Long.toString(Math.min(Long.parseLong(largest.value()) + ROOM_FOR_HEADERS, Integer.MAX_VALUE)));
        } catch (RuntimeException e) {
            LOG.info(topic + " gets the broker's size limit, since that of " + source + " cannot be read: " + e);
        }
        return model.configs(settings);
    }

    private static <T> T answer(KafkaFuture<T> request) {
        return request.toCompletionStage().toCompletableFuture().join();
    }
}
