//go:build !linux

package fsync

import "os"

// File is f.Sync.
func File(f *os.File) error { return f.Sync() }
