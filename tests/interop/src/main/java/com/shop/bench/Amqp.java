package com.shop.bench;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;

/** {@code WARM_UP TIMED URL QUEUE publish|replay|drain}: RabbitMQ's own client, doing nothing else. */
public final class Amqp {
    private static final int BATCH = 1000;

    private Amqp() {}

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(arguments[2]);
        int warmUp = Integer.parseInt(arguments[0]);
        int timed = Integer.parseInt(arguments[1]);
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            long began = arguments[4].equals("drain")
                    ? drain(channel, arguments[3], warmUp, timed)
                    : publish(channel, arguments[3], arguments[4].equals("replay"), warmUp, timed);
            System.out.println((System.nanoTime() - began) / 1e9 + " 0");
        }
    }

    /**
     * Each has 1 KiB. A dead letter says that the queue {@code orders} has rejected it. A replay has the routing key and the
     * headers that Restante's has.
     */
    private static long publish(Channel channel, String queue, boolean isReplay, int warmUp, int timed) throws Exception {
        Map<String, Object> death = Map.of(
                "queue", "orders", "reason", "rejected", "count", 1L, "exchange", "shop", "routing-keys", List.of("order.created"));
        Map<String, Object> headers = queue.equals("orders") ? Map.of("tenant", "acme") : Map.of("tenant", "acme", "x-death", List.of(death));
        if (isReplay) {
            headers = Map.of(
                    "tenant", "acme", "BCC", List.of(queue),
                    "restante-replay-id", "0".repeat(37), "restante-replay-for", queue + ":" + queue);
        }
        AMQP.BasicProperties properties = new AMQP.BasicProperties.Builder().deliveryMode(2).headers(headers).build();
        channel.confirmSelect();
        long began = 0;
        for (int sent = 0; sent < warmUp + timed; sent++) {
            began = sent == warmUp ? System.nanoTime() : began;
            String body = "{\"order\":" + sent + ",\"note\":\"" + "x".repeat(1000) + "\"}";
            channel.basicPublish("", isReplay ? "order.created" : queue, true, properties, body.getBytes(StandardCharsets.UTF_8));
            if ((sent + 1) % BATCH == 0) {
                channel.waitForConfirmsOrDie();
            }
        }
        channel.waitForConfirmsOrDie();
        return began;
    }

    private static long drain(Channel channel, String queue, int warmUp, int timed) throws Exception {
        CountDownLatch warm = new CountDownLatch(warmUp);
        CountDownLatch done = new CountDownLatch(warmUp + timed);
        channel.basicQos(BATCH);
        channel.basicConsume(queue, false, (tag, delivery) -> {
            if (done.getCount() % 100 == 1) {
                channel.basicAck(delivery.getEnvelope().getDeliveryTag(), true);
            }
            warm.countDown();
            done.countDown();
        }, tag -> {});
        warm.await();
        long began = System.nanoTime();
        done.await();
        return began;
    }
}
