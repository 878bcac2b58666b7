// The manual's consumer: BROKERS TOPIC GROUP RECEIPTS_TOPIC. It prints each value that it handles.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
)

func handle(m kafka.Message) error {
	_, err := fmt.Println("handled", string(m.Value))
	return err
}

func consume(m kafka.Message, group string, receipts *kafka.Writer) error {
	id, addressed, ours := "", false, false
	for _, h := range m.Headers {
		if h.Key == "restante-replay-id" {
			id = string(h.Value)
		} else if h.Key == "restante-replay-for" && strings.HasPrefix(string(h.Value), m.Topic+":") {
			addressed, ours = true, ours || string(h.Value) == m.Topic+":"+group
		}
	}
	outcome := "handled"
	if addressed && !ours {
		outcome = "skipped"
	} else if err := handle(m); err != nil {
		return err
	}
	if id != "" { // The writer has Async: true, so this neither waits nor fails the record.
		receipt, _ := json.Marshal(map[string]string{"replay_id": id, "topic": m.Topic, "group": group, "outcome": outcome})
		_ = receipts.WriteMessages(context.Background(), kafka.Message{Value: receipt})
	}
	return nil
}

func main() {
	brokers, topic, group := os.Args[1], os.Args[2], os.Args[3]
	receipts := &kafka.Writer{Addr: kafka.TCP(brokers), Topic: os.Args[4], Async: true, BatchTimeout: 10 * time.Millisecond}
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: []string{brokers}, Topic: topic, GroupID: group, MaxWait: 100 * time.Millisecond})
	for {
		m, err := reader.FetchMessage(context.Background())
		if err == nil {
			err = consume(m, group, receipts)
		}
		if err == nil {
			err = reader.CommitMessages(context.Background(), m)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
