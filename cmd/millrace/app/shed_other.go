//go:build !linux

package app

import "runtime/debug"

// shedStartup lets go of the garbage of the start.
func shedStartup() { debug.FreeOSMemory() }
