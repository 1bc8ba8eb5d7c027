package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"millrace/pkg/processor"
	"millrace/pkg/processor/processortest"
)

var (
	named     = processortest.Named
	wantFiles = processortest.WantFiles
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create writes a file that was last modified that long ago.
func create(t *testing.T, path, content string, age time.Duration) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o640))
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

// meddler stands between a processor and its session, to bring about what the engine leaves to chance.
type meddler struct {
	processor.Processor
	wrap  func(processor.Session) processor.Session
	crash bool // Roll the next run back after it has done its work.
}

func (m *meddler) Trigger(ctx context.Context, s processor.Session) error {
	if m.wrap != nil {
		s = m.wrap(s)
	}
	err := m.Processor.Trigger(ctx, s)
	if m.crash {
		m.crash = false
		return errors.New("crashed before the commit")
	}
	return err
}
