//go:build services

package samples

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"

	"millrace/test/harness"
)

const fhirFlow = "v1.13-fhir-bundle-enrichment.snapshot"

// Bundles go from Kafka through up to four HTTP services, as their headers choose, and back to Kafka.
func TestFHIRBundlesAreEnriched(t *testing.T) {
	t.Parallel()
	broker := harness.StartKafka(t, harness.KafkaOptions{})
	for _, topic := range []string{"in", "out", "failure"} {
		broker.CreateTopic(t, "enrich.topic."+topic, 1)
	}
	var services enrichers
	server := httptest.NewServer(&services)
	t.Cleanup(server.Close)

	for bundle, skipped := range map[string][]string{
		"whole": nil, "partial": {"AddNLPInsights", "DeidentifyData"}, "unknown": {"DeidentifyData"},
	} {
		message := &sarama.ProducerMessage{Topic: "enrich.topic.in", Value: sarama.StringEncoder(bundle)}
		for _, step := range skipped {
			message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(step), Value: []byte("false")})
		}
		publish(t, broker, message)
	}

	s := open(t, fhirFlow)
	s.address("localhost:9092", broker.Addr)
	s.address("localhost:5000", server.Listener.Addr().String())
	s.address("localhost:8080", server.Listener.Addr().String())
	s.start()

	topic := func(name string) func() []string {
		return func() (lines []string) {
			for _, m := range broker.ReadTopic(t, name) {
				lines = append(lines, m.Headers["invokehttp.status.code"]+" "+string(m.Value))
			}
			return lines
		}
	}
	await(t, "de-identified", services.deidentified, "whole+insights")
	await(t, "failed", topic("enrich.topic.failure"), "422 unknown+insights")
	await(t, "enriched", topic("enrich.topic.out"), "200 whole+insights+terms+risk", "200 partial+terms+risk")
}

// enrichers stands in for the four services. Each leaves its mark on a bundle.
type enrichers struct {
	mu   sync.Mutex
	seen []string // By the de-identifying service, whose answer the flow drops.
}

func (e *enrichers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	bundle := string(body)
	switch r.Method + " " + r.URL.RequestURI() {
	case "POST /discoverInsights":
		fmt.Fprint(w, bundle+"+insights")
	case "POST /fhir":
		fmt.Fprint(w, bundle+"+risk")
	case "POST /":
		if strings.HasPrefix(bundle, "unknown") {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		}
		fmt.Fprint(w, bundle+"+terms")
	case "POST /?configName=default&pushToFHIR=True":
		e.mu.Lock()
		defer e.mu.Unlock()
		e.seen = append(e.seen, bundle)
		fmt.Fprint(w, "anonymous")
	default:
		http.NotFound(w, r)
	}
}

func (e *enrichers) deidentified() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.seen)
}
