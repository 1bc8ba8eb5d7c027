package fsync

import (
	"os"
	"syscall"
	_ "unsafe" // For go:linkname.
)

// File syncs f.
func File(f *os.File) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	errno := syscall.EINTR
	for errno == syscall.EINTR && err == nil {
		err = raw.Control(func(fd uintptr) { errno = blockingFsync(fd) })
	}
	if err == nil && errno != 0 {
		err = errno
	}
	if err != nil {
		return &os.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return nil
}

// Between the runtime's two calls the stack must not grow, and the race detector must not run.
//
//go:nosplit
//go:norace
func blockingFsync(fd uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(syscall.SYS_FSYNC, fd, 0, 0, 0, 0, 0)
	exitsyscall()
	return errno
}

// Go keeps these two linkable, with these signatures: go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
