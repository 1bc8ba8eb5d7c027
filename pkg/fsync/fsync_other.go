//go:build !linux

package fsync

import "os"

// File syncs f.
func File(f *os.File) error { return f.Sync() }
