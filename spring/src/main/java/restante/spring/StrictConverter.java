package restante.spring;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.List;
import org.springframework.aop.support.AopUtils;
import org.springframework.kafka.listener.adapter.BatchMessagingMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.MessagingMessageListenerAdapter;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.converter.BatchMessageConverter;
import org.springframework.kafka.support.converter.ConversionException;
import org.springframework.messaging.Message;

/**
 * Fails a batch in which a record could not be converted, so that the record is found and becomes a letter. Spring's
 * converter would give the listener a null in its place.
 */
final class StrictConverter implements InvocationHandler {
    private final BatchMessageConverter real;

    private StrictConverter(BatchMessageConverter real) {
        this.real = real;
    }

    /** As a proxy, since the interface differs between Spring Kafka 3 and 4. */
    static void install(MessagingMessageListenerAdapter<?, ?> method) {
        if (method instanceof BatchMessagingMessageListenerAdapter<?, ?> batch) {
            batch.setBatchMessageConverter((BatchMessageConverter) Proxy.newProxyInstance(
                    BatchMessageConverter.class.getClassLoader(), new Class<?>[] {BatchMessageConverter.class},
                    new StrictConverter(Fields.read(batch, "batchMessageConverter"))));
        }
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        Object result = AopUtils.invokeJoinpointUsingReflection(real, method, arguments);
        if (result instanceof Message<?> message
                && message.getHeaders().get(KafkaHeaders.CONVERSION_FAILURES) instanceof List<?> failures) {
            for (Object failure : failures) {
                if (failure instanceof ConversionException unconverted) {
                    throw unconverted;
                }
            }
        }
        return result;
    }
}
