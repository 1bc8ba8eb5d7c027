package content

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"millrace/pkg/store/frame"
	"millrace/pkg/store/vfs"
)

// recycle gives slabs that have ended, and are still wholly in memory, the files of slabs that are due to leave the
// archive. Overwriting spares the disk freeing blocks and finding them again, which can be half its work.
// Slabs wait whole like this only when the disk is behind. It needs the flushing lock.
func (s *Store) recycle() (err error) {
	s.mu.Lock()
	ended := slices.DeleteFunc(slices.Clone(s.unsynced), func(sl *slab) bool { return sl == s.filling || sl.file != nil })
	s.mu.Unlock()
	renamed := false
	for _, sl := range ended {
		old := s.evictSlab()
		if old == nil {
			break
		}
		if s.fs.Rename(old.id.Name(), sl.id.Name()) != nil { // A new file will do, or say what is wrong.
			_ = s.fs.Remove(old.id.Name())
			break
		}
		renamed = true
		if sl.file, err = s.fs.Open(sl.id.Name()); err != nil {
			break
		}
		sl.recycled = true
	}
	if renamed { // Or a power cut could leave the old name on the new bytes.
		err = errors.Join(err, s.fs.SyncDir(Dir))
	}
	return err
}

// evictSlab takes the oldest extent out of the archive, if its time has come and it is about as large as a slab.
func (s *Store) evictSlab() *extent {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.overdue(time.Now())
	if e == nil || e.size < slabSize-smallLimit || e.size > slabSize+frame.HeaderSize {
		return nil
	}
	s.evict(e)
	e.recycled.Store(true)
	return e
}

// Files returns the store's file system for readers that pin nothing. An extent's file that is recycled while
// it is open then reads as missing, not as the bytes of another.
func (s *Store) Files() vfs.FS { return guardedFS{s.fs, s} }

type guardedFS struct {
	vfs.FS
	store *Store
}

func (g guardedFS) Open(name string) (vfs.File, error) {
	id, isExtent := parseName(name)
	if !isExtent {
		return g.FS.Open(name)
	}
	g.store.mu.Lock()
	e := g.store.extents[id]
	g.store.mu.Unlock()
	if e == nil {
		return nil, missing(id)
	}
	file, err := g.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return guardedFile{file, e}, nil
}

type guardedFile struct {
	vfs.File
	extent *extent
}

func (f guardedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if f.extent.recycled.Load() { // It is set before the first byte is overwritten.
		return 0, missing(f.extent.id)
	}
	return n, err
}

func missing(id ExtentID) error {
	return &fs.PathError{Op: "read", Path: id.Name(), Err: fs.ErrNotExist}
}
