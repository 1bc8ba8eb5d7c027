package app

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// shedStartup lets go of the memory that only the start needed: its garbage, and the pages of the binary around
// every library's initialiser. The kernel keeps those cached while it has room, and maps again what is used.
func shedStartup() {
	debug.FreeOSMemory()
	if binary, err := os.Executable(); err == nil {
		shedPages(binary)
	}
}

// shedPages drops the pages of a file's read-only mappings, but for any mapping that a loader or a debugger has changed.
// The file must stay mapped meanwhile.
func shedPages(file string) {
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without it, they merely stay.
	var start, end uintptr
	var access string
	clean := false
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case !strings.HasSuffix(fields[0], ":"): // A mapping's first line.
			_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access)
			clean = err == nil && strings.HasSuffix(line, " "+file+"\n") && !strings.Contains(access, "w")
		case fields[0] == "Anonymous:":
			clean = clean && fields[1] == "0"
		case fields[0] == "Swap:" && fields[1] == "0" && clean: // Where changed pages are counted once they are swapped out.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
