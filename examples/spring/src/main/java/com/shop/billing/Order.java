package com.shop.billing;

/** What billing knows of an order. The records on the topic have more fields, such as a coupon. */
public record Order(String id, String status, int quantity) {
}
