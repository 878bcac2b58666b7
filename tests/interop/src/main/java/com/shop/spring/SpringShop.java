package com.shop.spring;

import com.shop.harness.Console;
import com.shop.harness.Topics;
import com.shop.harness.Wait;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.kafka.autoconfigure.KafkaAutoConfiguration;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.MessageListenerContainer;

/**
 * {@code [--mended] BROKERS MODE:TOPIC:GROUP...}: each listener is a Boot application of its own, so
 * it is wired as a real service would be, while all share the start-up cost of one JVM.
 */
@ImportAutoConfiguration(KafkaAutoConfiguration.class)
public class SpringShop {
    public static void main(String[] arguments) throws Exception {
        List<String> args = Console.open(arguments);
        String brokers = args.get(0);
        List<MessageListenerContainer> containers = new ArrayList<>();
        try (Admin admin = Topics.admin(brokers)) {
            for (String listener : args.subList(1, args.size())) {
                String[] parts = listener.split(":", 3);
                containers.addAll(start(admin, brokers, parts[0], parts[1], parts[2]));
            }
        }
        for (MessageListenerContainer container : containers) {
            Wait.until(container.getGroupId() + " has partitions", () -> !container.getAssignedPartitions().isEmpty());
        }
        Console.ready();
    }

    private static Collection<MessageListenerContainer> start(
            Admin admin, String brokers, String modeName, String topic, String group) throws Exception {
        Mode mode = Mode.named(modeName);
        int partitions = Topics.ensure(admin, topic, 1);
        if (mode.beans.contains(DeadLetters.class)) {
            Topics.ensure(admin, topic + "-dlt", partitions);
        }
        return new SpringApplicationBuilder(SpringShop.class)
                .sources(mode.beans.toArray(Class<?>[]::new))
                .properties(Map.of(
                        "spring.kafka.bootstrap-servers", brokers,
                        "spring.kafka.producer.key-serializer", mode.keySerializer(),
                        "spring.kafka.producer.value-serializer", mode.serializer,
                        "shop.mode", modeName,
                        "shop.topic", topic,
                        "shop.group", group))
                .run()
                .getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainers();
    }
}
