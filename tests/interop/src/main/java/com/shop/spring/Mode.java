package com.shop.spring;

import java.util.List;
import java.util.Locale;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Serializer;
import org.springframework.kafka.support.serializer.JacksonJsonSerializer;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** A way to set up a listener: the serializer of its dead-letter template, and its beans. */
enum Mode {
    SINGLE(ByteArraySerializer.class, Listeners.Single.class, DeadLetters.class),
    BATCH(ByteArraySerializer.class, Listeners.Batch.class, DeadLetters.class),
    TYPED(DeadLetters.BytesOrJson.class, Listeners.Typed.class, DeadLetters.class),
    TYPED_JSON_TEMPLATE(JacksonJsonSerializer.class, Listeners.Typed.class, DeadLetters.class),
    KEYED_JSON_TEMPLATE(JacksonJsonSerializer.class, Listeners.Keyed.class, DeadLetters.class),
    STRING_JSON_TEMPLATE(JacksonJsonSerializer.class, Listeners.Text.class, DeadLetters.class),
    RETRYABLE(ByteArraySerializer.class, Listeners.Retryable.class, ThreadPoolTaskScheduler.class),
    HEALTHY(ByteArraySerializer.class, Listeners.Healthy.class),
    ADDRESSED(ByteArraySerializer.class, Listeners.Healthy.class, ReplayFilter.class),
    DLT_READER(ByteArraySerializer.class, Listeners.DltReader.class);

    final String serializer;
    final List<Class<?>> beans;

    Mode(Class<?> serializer, Class<?>... beans) {
        this.serializer = serializer.asSubclass(Serializer.class).getName();
        this.beans = List.of(beans);
    }

    String keySerializer() {
        return this == KEYED_JSON_TEMPLATE ? serializer : ByteArraySerializer.class.getName();
    }

    static Mode named(String name) {
        return valueOf(name.toUpperCase(Locale.ROOT).replace('-', '_'));
    }
}
