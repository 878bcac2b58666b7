package com.shop.amqp;

import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;
import org.springframework.amqp.core.BindingBuilder;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.core.TopicExchange;
import org.springframework.amqp.rabbit.config.RetryInterceptorBuilder;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitAdmin;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.amqp.rabbit.retry.RepublishMessageRecoverer;

/**
 * {@code URL}: two services that know nothing of Restante, on the exchange {@code shop}. Both fail on an order that is
 * {@code pending}. Billing republishes it, and shipping rejects it. Each prints what it has handled.
 */
public final class AmqpShop {
    private AmqpShop() {}

    public static void main(String[] arguments) throws InterruptedException {
        CachingConnectionFactory factory = new CachingConnectionFactory(URI.create(arguments[0]));
        RabbitAdmin admin = new RabbitAdmin(factory);
        bind(admin, QueueBuilder.durable("billing").build(), "shop", "order.*");
        bind(admin, QueueBuilder.durable("billing.errors").build(), "errors", "error.order.*");
        bind(admin, QueueBuilder.durable("shipping").quorum().deadLetterExchange("dlx").build(), "shop", "order.*");
        bind(admin, QueueBuilder.durable("shipping.rejects").quorum().build(), "dlx", "order.*");

        SimpleMessageListenerContainer billing = listener(factory, "billing");
        billing.setAdviceChain(RetryInterceptorBuilder.stateless()
                .maxRetries(0)
                .recoverer(new RepublishMessageRecoverer(new RabbitTemplate(factory), "errors"))
                .build());
        billing.start();
        listener(factory, "shipping").start();
        System.out.println("ready");
        new CountDownLatch(1).await();
    }

    private static void bind(RabbitAdmin admin, Queue queue, String name, String key) {
        TopicExchange exchange = new TopicExchange(name);
        admin.declareExchange(exchange);
        admin.declareQueue(queue);
        admin.declareBinding(BindingBuilder.bind(queue).to(exchange).with(key));
    }

    private static SimpleMessageListenerContainer listener(CachingConnectionFactory factory, String queue) {
        SimpleMessageListenerContainer container = new SimpleMessageListenerContainer(factory);
        container.setQueueNames(queue);
        container.setDefaultRequeueRejected(false);
        container.setMessageListener(message -> handle(queue, message));
        return container;
    }

    private static void handle(String queue, Message message) {
        String order = new String(message.getBody(), StandardCharsets.UTF_8);
        if (order.contains("pending")) {
            throw new IllegalStateException("unknown status");
        }
        System.out.println(queue + " " + message.getMessageProperties().getReceivedRoutingKey() + " " + order);
    }
}
