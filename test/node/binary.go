// Package node runs the real millrace binary for tests:
//
//	var millrace = harness.Share(node.Build)
//
//	func TestMain(m *testing.M) { harness.Main(m, millrace) }
//
//	n := millrace.Get(t).Start(t, node.Options{Args: []string{"flow.yaml", "--no-login"}})
package node

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"millrace/test/harness"
)

// Binary is a built program.
type Binary struct{ Path string }

// Build builds millrace, with the race detector if the test has it.
func Build(t testing.TB) *Binary {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	return build(t, info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// BuildWithoutRace builds millrace as it is released, for measuring speed and memory.
func BuildWithoutRace(t testing.TB) *Binary {
	t.Helper()
	return build(t, false)
}

func build(t testing.TB, race bool) *Binary {
	t.Helper()
	root := Root(t)
	dependOnSources(t, root)
	dir, err := os.MkdirTemp("", "millrace-bin-") // Not t.TempDir: a shared binary outlives the test that built it.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	b := &Binary{filepath.Join(dir, "millrace")}
	args := []string{"go", "build", "-C", root, "-buildvcs=false", "-ldflags=-w", "-o", b.Path}
	var env []string
	if race {
		args = append(args, "-race")
	} else {
		args, env = append(args, "-trimpath", "-tags=grpcnotrace"), []string{"CGO_ENABLED=0"} // As make build, whose cache it shares.
	}
	harness.Run(t, harness.Command{Name: "build millrace", Args: append(args, "./cmd/millrace"), Env: env})
	return b
}

// Root returns the top of the repository.
func Root(t testing.TB) string {
	t.Helper()
	return filepath.Dir(strings.TrimSpace(harness.Run(t, harness.Command{Name: "find go.mod", Args: []string{"go", "env", "GOMOD"}})))
}

// dependOnSources lists the product's folders. go test notes what a test reads, but not what its children do, and
// would otherwise show a cached pass for a binary that has changed.
func dependOnSources(t testing.TB, root string) {
	t.Helper()
	for _, top := range []string{"api", "cluster", "cmd", "deploy", "pkg", "proto", "go.mod"} {
		err := filepath.WalkDir(filepath.Join(root, top), func(path string, _ fs.DirEntry, err error) error {
			if filepath.Base(path) == "node_modules" {
				return fs.SkipDir
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// ShowLogOnFailure makes a Binary something that harness.Share can keep. It has no log.
func (*Binary) ShowLogOnFailure(testing.TB) {}

// Run runs the program to its end, and returns all that it printed and its exit status.
func (b *Binary) Run(t testing.TB, args ...string) (output string, status int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.Path, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%v did not run to its end: %v\n%s", cmd, err, out)
	}
	failOnRace(t, string(out))
	return string(out), cmd.ProcessState.ExitCode()
}

func failOnRace(t testing.TB, log string) {
	t.Helper()
	if _, report, found := strings.Cut(log, "WARNING: DATA RACE"); found {
		report, _, _ = strings.Cut(report, "==================")
		t.Errorf("the program has a data race:%s", report)
	}
}
