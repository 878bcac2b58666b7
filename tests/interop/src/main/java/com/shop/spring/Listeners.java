package com.shop.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.shop.Billing;
import com.shop.Order;
import com.shop.OrderRejectedException;
import com.shop.harness.Console;
import com.shop.harness.Handled;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.messaging.handler.annotation.Header;

/** The listener beans. An application context holds one of them. */
final class Listeners {
    private static final String TOPIC = "${shop.topic}";
    private static final String GROUP = "${shop.group}";

    private Listeners() {}

    abstract static class Reporting {
        @Value("${shop.mode}")
        private String mode;

        Handled handled(ConsumerRecord<byte[], ?> record) {
            return Handled.of(mode, KafkaUtils.getConsumerGroupId(), record);
        }
    }

    static class Single extends Reporting {
        @KafkaListener(topics = TOPIC, groupId = GROUP)
        void onOrder(ConsumerRecord<byte[], byte[]> record) {
            Billing.charge(() -> Order.parse(record.value()));
            Console.report(handled(record));
        }
    }

    static class Batch extends Reporting {
        @KafkaListener(topics = TOPIC, groupId = GROUP, batch = "true")
        void onOrders(List<ConsumerRecord<byte[], byte[]>> records) {
            for (ConsumerRecord<byte[], byte[]> record : records) {
                try {
                    Billing.charge(() -> Order.parse(record.value()));
                } catch (OrderRejectedException rejected) {
                    throw new BatchListenerFailedException("An order in the batch failed", rejected, record);
                }
                Console.report(handled(record));
            }
        }
    }

    static class Typed extends Reporting {
        @KafkaListener(topics = TOPIC, groupId = GROUP, properties = {
            "value.deserializer=org.springframework.kafka.support.serializer.ErrorHandlingDeserializer",
            "spring.deserializer.value.delegate.class=org.springframework.kafka.support.serializer.JacksonJsonDeserializer",
            "spring.json.value.default.type=com.shop.Order",
        })
        void onOrder(ConsumerRecord<byte[], Order> record) {
            Billing.charge(record::value);
            Console.report(handled(record));
        }
    }

    static class Keyed {
        @KafkaListener(topics = TOPIC, groupId = GROUP, properties = {
            "key.deserializer=org.springframework.kafka.support.serializer.ErrorHandlingDeserializer",
            "value.deserializer=org.springframework.kafka.support.serializer.ErrorHandlingDeserializer",
            "spring.deserializer.key.delegate.class=org.apache.kafka.common.serialization.LongDeserializer",
            "spring.deserializer.value.delegate.class=org.springframework.kafka.support.serializer.JacksonJsonDeserializer",
            "spring.json.value.default.type=com.shop.Order",
        })
        void onOrder(ConsumerRecord<Long, Order> record) {
            Billing.charge(record::value);
        }
    }

    static class Text extends Reporting {
        @KafkaListener(topics = TOPIC, groupId = GROUP,
                properties = "value.deserializer=org.apache.kafka.common.serialization.StringDeserializer")
        void onOrder(ConsumerRecord<byte[], String> record) {
            Billing.charge(() -> Order.parse(record.value().getBytes(UTF_8)));
            Console.report(handled(record));
        }
    }

    static class Retryable extends Reporting {
        @RetryableTopic(attempts = "3", backOff = @BackOff(delay = 100, multiplier = 2))
        @KafkaListener(topics = TOPIC, groupId = GROUP)
        void onOrder(ConsumerRecord<byte[], byte[]> record) {
            Billing.charge(() -> Order.parse(record.value()));
            Console.report(handled(record));
        }
    }

    static class Healthy extends Reporting {
        @KafkaListener(topics = TOPIC, groupId = GROUP)
        void onOrder(ConsumerRecord<byte[], byte[]> record) {
            Console.report(handled(record));
        }
    }

    static class DltReader extends Reporting {
        @KafkaListener(topics = TOPIC, groupId = GROUP)
        void onLetter(
                ConsumerRecord<byte[], byte[]> record,
                @Header(name = KafkaHeaders.DLT_ORIGINAL_TOPIC, required = false) String topic,
                @Header(name = KafkaHeaders.DLT_ORIGINAL_PARTITION, required = false) Integer partition,
                @Header(name = KafkaHeaders.DLT_ORIGINAL_OFFSET, required = false) Long offset,
                @Header(name = KafkaHeaders.DLT_ORIGINAL_TIMESTAMP, required = false) Long timestamp,
                @Header(name = KafkaHeaders.DLT_ORIGINAL_TIMESTAMP_TYPE, required = false) String timestampType,
                @Header(name = KafkaHeaders.DLT_ORIGINAL_CONSUMER_GROUP, required = false) String group,
                @Header(name = KafkaHeaders.DLT_EXCEPTION_FQCN, required = false) String exception,
                @Header(name = KafkaHeaders.DLT_EXCEPTION_CAUSE_FQCN, required = false) String cause,
                @Header(name = KafkaHeaders.DLT_EXCEPTION_MESSAGE, required = false) String message,
                @Header(name = KafkaHeaders.DLT_EXCEPTION_STACKTRACE, required = false) String stacktrace) {
            Console.report(handled(record).with(new Handled.DltHeaders(
                    topic, partition, offset, timestamp, timestampType, group, exception, cause, message, stacktrace)));
        }
    }
}
