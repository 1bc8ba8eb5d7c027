package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSheddingKeepsWhatTheFileCannotGiveBack(t *testing.T) {
	name := filepath.Join(t.TempDir(), "mapped")
	must(t, os.WriteFile(name, []byte("file"), 0o600))
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	mapped := func(text string) []byte {
		page, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
		must(t, err)
		t.Cleanup(func() { must(t, unix.Munmap(page)) })
		if string(page) != text {
			copy(page, text)
		}
		must(t, unix.Mprotect(page, unix.PROT_READ))
		return page
	}
	same, relocated := mapped("file"), mapped("mine")

	shedPages(name)
	mappings, err := os.ReadFile("/proc/self/smaps")
	must(t, err)
	resident := 0
	for _, mapping := range strings.Split(string(mappings), name)[1:] {
		if _, size, _ := strings.Cut(mapping, "\nRss:"); strings.Fields(size)[0] != "0" {
			resident++
		}
	}
	if resident != 1 || string(same) != "file" || string(relocated) != "mine" {
		t.Errorf("%d mappings stayed resident, want the changed one; they read %q and %q", resident, same, relocated)
	}
}
