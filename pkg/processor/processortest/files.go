package processortest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// WantFiles checks all the files below dir, each given as path=content, in the order of their names.
func WantFiles(tb testing.TB, dir string, want ...string) {
	tb.Helper()
	var got []string
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		got = append(got, strings.TrimPrefix(path, dir+"/")+"="+string(content))
		return err
	})
	if err != nil {
		tb.Fatal(err)
	}
	if !slices.Equal(got, want) {
		tb.Errorf("the directory holds %.100q, want %.100q", got, want)
	}
}
