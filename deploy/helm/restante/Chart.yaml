apiVersion: v2
name: restante
description: A dead-letter queue manager for Kafka, RabbitMQ, Redis Streams, database tables and log pipelines
type: application
version: 0.2.0
appVersion: "0.2.0"
