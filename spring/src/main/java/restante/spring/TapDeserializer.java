package restante.spring;

import java.nio.ByteBuffer;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.beans.BeanUtils;
import org.springframework.kafka.support.serializer.DeserializationException;
import org.springframework.kafka.support.serializer.SerializationUtils;
import org.springframework.util.ClassUtils;

/** Not for applications: it is public because Kafka makes it by name. Keeps what the real deserializer is given. */
public final class TapDeserializer implements Deserializer<Object> {
    private final Tap tap = Tap.BEING_FITTED.get();
    private Deserializer<?> real;
    private boolean isKey;

    /** For a deserializer that the consumer's properties name. */
    public TapDeserializer() {
        tap.addDeserializer();
    }

    /** For one that the application has given to its consumer factory. */
    TapDeserializer(Deserializer<?> real, boolean isKey) {
        this();
        this.real = real;
        this.isKey = isKey;
    }

    @Override
    public void configure(Map<String, ?> config, boolean forKey) {
        isKey = forKey;
        if (real == null) {
            Object named = tap.config().get(isKey
                    ? ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG : ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG);
            Class<?> type = named instanceof Class<?> given ? given
                    : ClassUtils.resolveClassName(named.toString().trim(), null);
            real = (Deserializer<?>) BeanUtils.instantiateClass(type);
        }
        real.configure(config, isKey);
    }

    @Override
    public Object deserialize(String topic, byte[] data) {
        return real.deserialize(topic, data);
    }

    @Override
    public Object deserialize(String topic, Headers headers, byte[] data) {
        return deserialize(topic, headers, data == null ? null : ByteBuffer.wrap(data));
    }

    @Override
    public Object deserialize(String topic, Headers headers, ByteBuffer data) {
        // A copy, since a deserializer can decrypt in place or hand the buffer to the listener.
        byte[] bytes = null;
        if (data != null) {
            bytes = new byte[data.remaining()];
            data.get(data.position(), bytes);
        }
        Consumed consumed = tap.arrivals().at(headers);
        consumed.keep(isKey, bytes);
        Object read = read(topic, headers, data, consumed);
        if (read == null) {
            tap.arrivals().doubt();
        }
        return read;
    }

    private Object read(String topic, Headers headers, ByteBuffer data, Consumed consumed) {
        try {
            return real.deserialize(topic, headers, data);
        } catch (Exception e) {
            // The application's own handler might drop a record that it has never been given before.
            if (!tap.subscription().handlesFailures()) {
                tap.arrivals().discardLast();
                throw e;
            }
            byte[] bytes = isKey ? consumed.key() : consumed.value();
            consumed.fail(new DeserializationException("failed to deserialize", bytes, isKey, e));
            SerializationUtils.deserializationException(headers, bytes, e, isKey);
            return null;
        }
    }

    @Override
    public void close() {
        if (real != null) {
            real.close();
        }
    }
}
