package content

import (
	"sync"

	"millrace/pkg/store/frame"
)

const windowSize = 32 << 10

var windows = sync.Pool{New: func() any { return new([windowSize]byte) }}

// readAhead spares a system call for each small FlowFile, when they are read in the order they were written.
// It serves one file, which no longer grows.
type readAhead struct {
	window     *[windowSize]byte
	start, end int64 // What the window holds.
	next       int64 // Where the last read ended.
}

func (a *readAhead) read(file *frame.File, p []byte, offset int64) error {
	end, follows := offset+int64(len(p)), a.next != 0 && offset >= a.next && offset-a.next < windowSize/4
	a.next = end
	held := func() bool { return offset >= a.start && end <= a.end }
	if !held() && follows && len(p) <= windowSize/4 {
		if a.window == nil {
			a.window = windows.Get().(*[windowSize]byte)
		}
		n, _ := file.ReadAt(a.window[:], offset) // A failure that matters comes again below.
		a.start, a.end = offset, offset+int64(n)
	}
	if !held() {
		return file.ReadFull(p, offset)
	}
	copy(p, a.window[offset-a.start:])
	return nil
}

func (a *readAhead) release() {
	if a.window != nil {
		windows.Put(a.window)
	}
	*a = readAhead{}
}
