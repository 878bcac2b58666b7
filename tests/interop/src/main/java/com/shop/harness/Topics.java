package com.shop.harness;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TopicExistsException;

/** The test brokers create no topic by themselves, so each program creates those it lacks. */
public final class Topics {
    private Topics() {}

    public static Admin admin(String brokers) {
        return Admin.create(Map.of("bootstrap.servers", brokers));
    }

    /** Creates the topic unless it exists, and returns how many partitions it has. */
    public static int ensure(Admin admin, String topic, int partitions) throws Exception {
        try {
            admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
        } catch (ExecutionException error) {
            if (!(error.getCause() instanceof TopicExistsException)) {
                throw error;
            }
        }
        Wait.until(topic + " exists", () -> admin.listTopics().names().get().contains(topic));
        int found = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().size();
        // An idempotent producer can get stuck on a partition that has no leader yet.
        for (int partition = 0; partition < found; partition++) {
            admin.listOffsets(Map.of(new TopicPartition(topic, partition), OffsetSpec.latest())).all().get();
        }
        return found;
    }
}
