//go:build services

// Package samples runs public NiFi flows on the real binary, with only their addresses, paths and secrets changed.
// SOURCES.tsv, beside the flows, credits their authors. All input here is model-written.
package samples

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"millrace/test/harness"
	"millrace/test/node"
)

var (
	millrace = harness.Share(node.Build)
	postgres = harness.Share(startPostgres)
)

func TestMain(m *testing.M) { harness.Main(m, millrace, postgres) }

// await waits until look returns just the wanted lines, in any order.
func await(t testing.TB, what string, look func() []string, want ...string) {
	t.Helper()
	slices.Sort(want)
	harness.Eventually(t, func() error {
		if got := slices.Sorted(slices.Values(look())); !slices.Equal(got, want) {
			return fmt.Errorf("%s:\n got %q\nwant %q", what, got, want)
		}
		return nil
	})
}

// distinct is for the output of flows that repeat their work for ever.
func distinct(lines []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// files returns the contents of a directory's finished files, by name.
func files(t testing.TB, dir string) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "[^.]*"))
	must(t, err)
	contents := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		contents[filepath.Base(path)] = string(content)
	}
	return contents
}

func read(t testing.TB, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	return strings.TrimSpace(string(content))
}

func publish(t testing.TB, broker *harness.Kafka, message *sarama.ProducerMessage) {
	t.Helper()
	producer, err := sarama.NewSyncProducer([]string{broker.Addr}, broker.Config())
	must(t, err)
	defer producer.Close()
	_, _, err = producer.SendMessage(message)
	must(t, err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
