package restante.spring;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.Assert;

/**
 * The {@code restante.*} properties.
 *
 * @param enabled Whether the starter does anything.
 * @param deadLetterTopic Where letters go. {topic} stands for the record's topic.
 * @param createTopics Whether to create a missing dead-letter or receipts topic, where the broker allows it.
 * @param replayFilter Whether to pass over records that are replayed for other groups only.
 * @param version The version on each letter. By default, the application's.
 * @param host The host on each letter. By default, this machine's name.
 * @param producer Kafka properties for writing letters and receipts, on top of the consumer's connection.
 * @param retry When a record is tried again.
 * @param outage When a partition waits.
 * @param receipts How replays are confirmed.
 */
@ConfigurationProperties("restante")
public record RestanteProperties(
        @DefaultValue("true") boolean enabled,
        @DefaultValue("{topic}-dlt") String deadLetterTopic,
        @DefaultValue("true") boolean createTopics,
        @DefaultValue("true") boolean replayFilter,
        String version,
        String host,
        @DefaultValue Map<String, String> producer,
        @DefaultValue Retry retry,
        @DefaultValue Outage outage,
        @DefaultValue Receipts receipts) {

    private static final String TOPIC = "{topic}";
    private static final Pattern TOPIC_NAME = Pattern.compile("[\\w.-]{1,249}");

    public RestanteProperties {
        Assert.isTrue(TOPIC_NAME.matcher(deadLetterTopic.replace(TOPIC, "t")).matches(),
                "restante.dead-letter-topic must be a topic's name, in which {topic} stands for the record's topic");
        Assert.isTrue(!deadLetterTopic.equals(TOPIC), "restante.dead-letter-topic must not be the record's own topic");
    }

    String deadLetterTopicOf(String topic) {
        return deadLetterTopic.replace(TOPIC, topic);
    }

    /**
     * When a record is tried again.
     *
     * @param retries How often a record is tried again before it becomes a letter.
     * @param delay The wait before the first retry. It doubles with each.
     * @param maxDelay The longest wait between two tries.
     * @param permanent More exceptions that make a letter at once. Subclasses and causes count.
     */
    public record Retry(
            @DefaultValue("3") int retries,
            @DefaultValue("1s") Duration delay,
            @DefaultValue("10s") Duration maxDelay,
            @DefaultValue List<Class<? extends Exception>> permanent) {

        public Retry {
            Assert.isTrue(retries >= 0 && !delay.isNegative() && !maxDelay.isNegative(),
                    "restante.retry.retries, delay and max-delay must not be negative");
            permanent.forEach(type -> Assert.isAssignable(Exception.class, type, "restante.retry.permanent:"));
        }
    }

    /**
     * When a partition waits.
     *
     * @param exceptions Exceptions that mean that something is away. Subclasses and causes count.
     * @param max How long one record waits for the end of an outage before it becomes a letter.
     */
    public record Outage(
            @DefaultValue List<Class<? extends Exception>> exceptions,
            @DefaultValue("15m") Duration max) {

        public Outage {
            Assert.isTrue(!max.isNegative(), "restante.outage.max must not be negative");
            exceptions.forEach(type -> Assert.isAssignable(Exception.class, type, "restante.outage.exceptions:"));
        }
    }

    /**
     * How replays are confirmed.
     *
     * @param enabled Whether to write a receipt for each replayed record that was handled or passed over.
     * @param topic Where receipts go.
     */
    public record Receipts(
            @DefaultValue("true") boolean enabled,
            @DefaultValue("restante.receipts") String topic) {

        public Receipts {
            Assert.isTrue(TOPIC_NAME.matcher(topic).matches(), "restante.receipts.topic must be a topic's name");
        }
    }
}
