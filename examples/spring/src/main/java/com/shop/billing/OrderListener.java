package com.shop.billing;

import java.util.Locale;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;

/** Rejects a status that is not in upper case, until it is started with {@code --billing.mended=true}. */
@Component
class OrderListener {
    private final boolean mended;

    OrderListener(@Value("${billing.mended}") boolean mended) {
        this.mended = mended;
    }

    @KafkaListener(topics = "${billing.topic}")
    void bill(Order order) {
        if (!mended && !order.status().equals(order.status().toUpperCase(Locale.ROOT))) {
            throw new IllegalStateException("Order " + order.id() + " has unknown status '" + order.status() + "'");
        }
        System.out.println("handled " + order.id() + " " + order.status() + " " + order.quantity());
    }
}
