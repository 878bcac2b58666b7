package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.boot.Banner;
import org.springframework.boot.SpringBootVersion;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.util.Assert;

/**
 * What the starter costs a healthy listener of typed JSON. The two sides take turns, each run in a JVM of its own, and
 * a run is timed only after its first half. Run it with {@code scripts/test-spring --bench}.
 */
final class Bench {
    private static final int RECORDS = 1_600_000;
    private static final int RUNS = 3;
    private static final CountDownLatch DONE = new CountDownLatch(1);

    private Bench() {
    }

    public record Order(String id, String status, int quantity, String note) {
    }

    @EnableAutoConfiguration
    static class Service {
        private int handled;
        private long startedAt;
        private long cpuAtStart;

        @KafkaListener(topics = "${topic}")
        void on(Order order) {
            handled += order.quantity();
            if (handled == RECORDS / 2) {
                startedAt = System.nanoTime();
                cpuAtStart = cpu();
            } else if (handled == RECORDS) {
                System.out.println(RECORDS / 2 * 1_000_000_000L / (System.nanoTime() - startedAt)
                        + " " + (cpu() - cpuAtStart) / (RECORDS / 2));
                DONE.countDown();
            }
        }

        private static long cpu() {
            return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        if (arguments.length > 0) {
            consume(arguments[0], arguments[1]);
            return;
        }
        String topic = Broker.unique("bench");
        Broker.create(topic, 4, Map.of());
        Map<Boolean, List<long[]>> runs = Map.of(false, new ArrayList<>(), true, new ArrayList<>());
        try {
            fill(topic);
            for (int run = 0; run < 2 * RUNS; run++) {
                runs.get(run % 2 == 1).add(measure(topic, run % 2 == 1));
            }
        } finally {
            Broker.delete(topic);
        }
        System.out.println("Spring Boot " + SpringBootVersion.getVersion() + ", medians of " + RUNS);
        for (boolean hasStarter : List.of(false, true)) {
            System.out.printf("%-8s %,8d records/s, %,6d ns of the consumer's thread each; runs: %s%n",
                    hasStarter ? "starter" : "plain", median(runs.get(hasStarter), 0), median(runs.get(hasStarter), 1),
                    runs.get(hasStarter).stream().map(run -> run[0]).toList());
        }
        double cost = 100 - 100.0 * median(runs.get(true), 0) / median(runs.get(false), 0);
        System.out.printf("The starter costs %.1f%% of the rate. The target is under 10%%.%n", cost);
    }

    private static void fill(String topic) {
        String value = "{\"id\":\"o-%07d\",\"status\":\"PAID\",\"quantity\":1,\"note\":\"" + "n".repeat(243) + "\"}";
        for (int from = 0; from < RECORDS; from += 50_000) {
            Broker.send(IntStream.range(from, from + 50_000).mapToObj(n -> {
                ProducerRecord<byte[], byte[]> record =
                        new ProducerRecord<>(topic, Broker.bytes("o-" + n), Broker.bytes(value.formatted(n)));
                record.headers().add("__TypeId__", Broker.bytes(Order.class.getName()));
                return record;
            }).toList());
        }
    }

    /** Records a second, and nanoseconds of CPU for each. */
    private static long[] measure(String topic, boolean hasStarter) throws IOException, InterruptedException {
        Process run = new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-Xmx512m", "-cp",
                System.getProperty("java.class.path"), Bench.class.getName(), topic, Boolean.toString(hasStarter))
                .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        String printed = new String(run.getInputStream().readAllBytes(), UTF_8).trim();
        Assert.state(run.waitFor() == 0 && !printed.isEmpty(), "A run failed or did not end; see target/test.log");
        return Stream.of(printed.split(" ")).mapToLong(Long::parseLong).toArray();
    }

    private static void consume(String topic, String hasStarter) throws InterruptedException {
        try (ConfigurableApplicationContext service = new SpringApplicationBuilder(Service.class)
                .bannerMode(Banner.Mode.OFF).properties("topic=" + topic, "restante.enabled=" + hasStarter,
                        "spring.kafka.bootstrap-servers=" + Broker.ADDRESS,
                        "spring.kafka.consumer.group-id=" + Broker.unique("bench"),
                        "spring.kafka.consumer.auto-offset-reset=earliest",
                        "spring.kafka.consumer.value-deserializer=" + ServiceTest.JSON,
                        "spring.kafka.consumer.properties.spring.json.trusted.packages=restante.spring")
                .run()) {
            Assert.state(DONE.await(5, TimeUnit.MINUTES), service.getId() + " did not get all records");
        }
    }

    private static long median(List<long[]> runs, int column) {
        return runs.stream().mapToLong(run -> run[column]).sorted().toArray()[runs.size() / 2];
    }
}
