package restante.spring;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.boot.Banner;
import org.springframework.boot.SpringBootVersion;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.util.Assert;

/**
 * What the starter costs a healthy listener of typed JSON. Each side has a JVM of its own. They take turns of a fifth
 * of a second or so, so that both meet the same noise, and only the second half of a run is timed. Run it with
 * {@code scripts/test-spring --bench}.
 */
final class Bench {
    private static final int RECORDS = 1_600_000;
    private static final int TURN = 40_000;
    private static final int RUNS = 3;
    private static final CountDownLatch DONE = new CountDownLatch(1);

    private Bench() {
    }

    public record Order(String id, String status, int quantity, String note) {
    }

    /** Begins a turn when it is given a byte, and prints the turn's nanoseconds. */
    @EnableAutoConfiguration
    static class Service {
        private int handled;
        private long startedAt;

        @KafkaListener(topics = "${topic}")
        void on(Order order) throws IOException {
            if (handled % TURN == 0) {
                if (System.in.read() < 0) {
                    DONE.countDown();
                }
                startedAt = System.nanoTime();
            }
            handled += order.quantity();
            if (handled % TURN == 0) {
                System.out.println(System.nanoTime() - startedAt);
            }
            if (handled == RECORDS) {
                DONE.countDown();
            }
        }
    }

    /** Records a second. */
    private record Run(long plain, long starter) {
        double cost() {
            return 100 - 100.0 * starter / plain;
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        if (arguments.length > 0) {
            consume(arguments[0], arguments[1]);
            return;
        }
        String topic = Broker.unique("bench");
        Broker.create(topic, 4, Map.of());
        List<Run> runs = new ArrayList<>();
        try {
            fill(topic);
            while (runs.size() < RUNS) {
                Run run = measure(topic);
                System.out.printf("plain %,d/s, starter %,d/s: %.1f%%%n", run.plain(), run.starter(), run.cost());
                runs.add(run);
            }
        } finally {
            Broker.delete(topic);
        }
        System.out.printf("On Spring Boot %s the median cost is %.1f%% of the rate. The target is under 10%%.%n",
                SpringBootVersion.getVersion(), runs.stream().mapToDouble(Run::cost).sorted().toArray()[RUNS / 2]);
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

    private static Run measure(String topic) throws IOException, InterruptedException {
        List<Process> sides = List.of(launch(topic, false), launch(topic, true));
        long[] nanoseconds = new long[2];
        try {
            for (int done = 0; done < RECORDS; done += TURN) {
                for (int side = 0; side < 2; side++) {
                    long turn = takeTurn(sides.get(side));
                    nanoseconds[side] += done < RECORDS / 2 ? 0 : turn;
                }
            }
        } finally {
            for (Process side : sides) {
                side.getOutputStream().close();
                side.waitFor();
            }
        }
        return new Run(RECORDS / 2 * 1_000_000_000L / nanoseconds[0], RECORDS / 2 * 1_000_000_000L / nanoseconds[1]);
    }

    private static Process launch(String topic, boolean hasStarter) throws IOException {
        return new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-Xmx512m", "-cp",
                System.getProperty("java.class.path"), Bench.class.getName(), topic, Boolean.toString(hasStarter))
                .redirectError(ProcessBuilder.Redirect.INHERIT).start();
    }

    private static long takeTurn(Process side) throws IOException {
        side.getOutputStream().write(0);
        side.getOutputStream().flush();
        String printed = side.inputReader().readLine();
        Assert.state(printed != null, "A side has failed; see target/test.log");
        return Long.parseLong(printed);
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
}
