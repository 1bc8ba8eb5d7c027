package content

import (
	"errors"
	"time"
)

// limits say what must leave the archive.
type limits struct {
	durable uint64
	size    int64
	age     time.Duration
}

// Sweep deletes from the archive, oldest first, what is beyond its limits and whose release is durable.
func (s *Store) Sweep(durable uint64, maxSize int64, maxAge time.Duration) error {
	now := time.Now()
	if err := s.retireIdleSlabs(now); err != nil {
		return err
	}
	var doomed []ExtentID
	s.mu.Lock()
	s.limits = limits{durable, maxSize, maxAge}
	for e := s.overdue(now); e != nil; e = s.overdue(now) {
		s.evict(e)
		doomed = append(doomed, e.id)
	}
	cold := s.newlyArchived()
	s.mu.Unlock()
	for _, id := range cold { // Or the archive would push out of memory what is still queued, and other programs' files.
		s.fs.Uncache(id.Name())
	}
	var errs []error
	for _, id := range doomed {
		errs = append(errs, ignoreMissing(s.fs.Remove(id.Name())))
	}
	return errors.Join(errs...)
}

// overdue returns the archive's oldest extent if that must leave. This and the next two need the lock.
func (s *Store) overdue(now time.Time) *extent {
	if s.archive.Len() == 0 {
		return nil
	}
	e := s.archive.Front().Value.(*extent)
	if e.freedBy > s.limits.durable || s.archiveSize <= s.limits.size && now.Sub(e.idle) < s.limits.age {
		return nil
	}
	return e
}

func (s *Store) evict(e *extent) {
	s.archive.Remove(e.archived)
	delete(s.extents, e.id)
	s.archiveSize -= e.size
	s.totalSize -= e.size
}

// newlyArchived returns the extents that have entered the archive since it was last called.
func (s *Store) newlyArchived() (ids []ExtentID) {
	for at := s.archive.Back(); at != nil && !at.Value.(*extent).uncached; at = at.Prev() {
		e := at.Value.(*extent)
		e.uncached, ids = true, append(ids, e.id)
	}
	return ids
}
