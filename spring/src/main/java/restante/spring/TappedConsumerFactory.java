package restante.spring;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.util.StringUtils;

/** Has the application's factory make each consumer, with a tap on those of the containers that are enrolled. */
final class TappedConsumerFactory implements ConsumerFactory<Object, Object> {
    /** A container hands its factory nothing but properties, so its subscription travels as one. */
    private static final String SUBSCRIPTION = "restante.subscription";

    private final DefaultKafkaConsumerFactory<Object, Object> real;

    TappedConsumerFactory(DefaultKafkaConsumerFactory<Object, Object> real) {
        this.real = real;
        real.setKeyDeserializerSupplier(tapped(Fields.read(real, "keyDeserializerSupplier"), true));
        real.setValueDeserializerSupplier(tapped(Fields.read(real, "valueDeserializerSupplier"), false));
    }

    /** Whoever else uses the application's factory gets the deserializer as it was. */
    private static Supplier<Deserializer<Object>> tapped(Supplier<Deserializer<Object>> supplier, boolean isKey) {
        return () -> {
            Deserializer<Object> given = supplier == null ? null : supplier.get();
            boolean isWanted = Tap.BEING_FITTED.get() != null && given != null && !(given instanceof TapDeserializer);
            return isWanted ? new TapDeserializer(given, isKey) : given;
        };
    }

    static void enrol(ContainerProperties container, Subscription subscription) {
        // A copy, since the containers of one @RetryableTopic share theirs.
        Properties properties = copyOf(container.getKafkaConsumerProperties());
        properties.put(SUBSCRIPTION, subscription);
        container.setKafkaConsumerProperties(properties);
    }

    private static Properties copyOf(Properties properties) {
        Properties copy = new Properties();
        properties.stringPropertyNames().forEach(name -> copy.put(name, properties.getProperty(name)));
        copy.putAll(properties);
        return copy;
    }

    @Override
    public Consumer<Object, Object> createConsumer(String group, String prefix, String suffix, Properties given) {
        if (given == null || !(given.get(SUBSCRIPTION) instanceof Subscription subscription)) {
            return real.createConsumer(group, prefix, suffix, given);
        }
        Properties overrides = copyOf(given);
        overrides.remove(SUBSCRIPTION);
        Map<String, Object> config = new HashMap<>(real.getConfigurationProperties());
        overrides.forEach((name, value) -> config.put(name.toString(), value));
        for (String name : List.of(
                ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG, ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG)) {
            if (config.containsKey(name)) {
                overrides.put(name, TapDeserializer.class);
            }
        }
        overrides.put(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG,
                interceptors(config.getOrDefault(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, "")));

        Tap tap = new Tap(subscription, config);
        Tap.BEING_FITTED.set(tap);
        try {
            Consumer<Object, Object> consumer = real.createConsumer(group, prefix, suffix, overrides);
            if (!tap.hasBothDeserializers()) {
                consumer.close();
                throw new IllegalStateException("Restante cannot keep the bytes that " + real.getClass().getName()
                        + " consumes. Give it its deserializers by property, constructor or setter,"
                        + " or set restante.enabled=false");
            }
            return new Intake(consumer, tap).asConsumer();
        } finally {
            Tap.BEING_FITTED.remove();
        }
    }

    /** Ours is first, to see the records before another replaces them. */
    private static String interceptors(Object own) {
        Stream<?> others = own instanceof Collection<?> list ? list.stream() : Stream.of(own);
        return Stream.concat(Stream.of(TapInterceptor.class), others)
                .map(named -> named instanceof Class<?> type ? type.getName() : named.toString())
                .filter(StringUtils::hasText)
                .collect(Collectors.joining(","));
    }

    @Override
    public boolean isAutoCommit() {
        return real.isAutoCommit();
    }

    @Override
    public Map<String, Object> getConfigurationProperties() {
        return real.getConfigurationProperties();
    }

    @Override
    public Deserializer<Object> getKeyDeserializer() {
        return real.getKeyDeserializer();
    }

    @Override
    public Deserializer<Object> getValueDeserializer() {
        return real.getValueDeserializer();
    }

    @Override
    public void updateConfigs(Map<String, Object> updates) {
        real.updateConfigs(updates);
    }

    @Override
    public void removeConfig(String name) {
        real.removeConfig(name);
    }
}
