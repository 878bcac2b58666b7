package com.shop.bench;

import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelEoSStreamProcessor;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import tools.jackson.databind.json.JsonMapper;

/** Confluent's Parallel Consumer in key order: {@code WARM_UP TIMED BROKERS TOPIC DELAY_MS THREADS} */
public final class Parallel {
    private Parallel() {}

    public static void main(String[] args) throws Exception {
        Meter meter = new Meter(args[0], args[1]);
        long delayNanos = Long.parseLong(args[4]) * 1_000_000;
        Map<String, Object> settings = Map.of("bootstrap.servers", args[2], "group.id", "peer-" + UUID.randomUUID(),
                "auto.offset.reset", "earliest", "enable.auto.commit", false);
        var options = ParallelConsumerOptions.<String, byte[]>builder()
                .consumer(new KafkaConsumer<>(settings, new StringDeserializer(), new ByteArrayDeserializer()))
                .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
                .maxConcurrency(Integer.parseInt(args[5]))
                .ignoreReflectiveAccessExceptionsForAutoCommitDisabledCheck(true)
                .build();
        var reader = new JsonMapper().readerFor(Consume.Purchase.class);
        var processor = new ParallelEoSStreamProcessor<>(options);
        processor.subscribe(List.of(args[3]));
        processor.poll(context -> {
            if (meter.begin()) {
                reader.readValue(context.value());
                LockSupport.parkNanos(delayNanos);
                meter.end();
            }
        });
        new Thread(() -> exitWhenFailed(processor)).start();
        meter.report();
    }

    /** Its control thread can end without a word, and the meter would then wait for ever. */
    private static void exitWhenFailed(ParallelEoSStreamProcessor<?, ?> processor) {
        while (!processor.isClosedOrFailed()) {
            LockSupport.parkNanos(1_000_000_000);
        }
        try {
            // This throws what ended that thread.
            processor.close();
        } catch (Exception failure) {
            failure.printStackTrace();
        }
        System.exit(1);
    }
}
